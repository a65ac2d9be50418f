"""Print memory use under random actions, on Linux: `python -m tests.support.soak MINUTES`."""

import ctypes
import gc
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEventLoop, QObject, QStandardPaths, QTimer

from lossexplorer.ui.shell.app import get_or_create_application
from tests.support.random_user import ACTION_WEIGHTS, RandomUser

MALLINFO_FIELDS = [
    "arena",
    "ordblks",
    "smblks",
    "hblks",
    "hblkhd",
    "usmblks",
    "fsmblks",
    "uordblks",
    "fordblks",
    "keepcost",
]
LIBC = ctypes.CDLL(None)
LIBC.mallinfo2.restype = type(
    "Heap", (ctypes.Structure,), {"_fields_": [(name, ctypes.c_size_t) for name in MALLINFO_FIELDS]}
)

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
QStandardPaths.setTestModeEnabled(True)
get_or_create_application()
with TemporaryDirectory() as directory:
    user = RandomUser(0, Path(directory))
    event_loop = QEventLoop()
    for minute in range(1, int(sys.argv[1]) + 1):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            user.run_actions(3, {**ACTION_WEIGHTS, "reopen_window": 0})
            QTimer.singleShot(120, event_loop.quit)  # lets the playback timer run
            event_loop.exec()
        gc.collect()
        LIBC.malloc_trim(0)  # release cached free memory, which is not a leak
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        resident_bytes = resident_pages * os.sysconf("SC_PAGE_SIZE")
        heap = LIBC.mallinfo2()
        qt_objects = user.window.findChildren(QObject)
        print(
            f"minute {minute}: {resident_bytes / 1e6:.0f} MB resident, "
            f"{(heap.uordblks + heap.hblkhd) / 1e6:.0f} MB allocated, "
            f"{sys.getallocatedblocks():,} Python blocks, {len(qt_objects)} Qt objects",
            flush=True,
        )
    user.close_window()
sys.exit("\n".join(user.failures[:3]) or None)
