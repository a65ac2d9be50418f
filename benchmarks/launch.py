"""Measure the time and peak memory to the first frame, against a minimal pyqtgraph window."""

import compileall
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import lossexplorer

EXECUTABLE = Path(__file__).parent.parent / "dist/LossExplorer/lossexplorer"
INSTRUMENTATION_SCRIPT = """
import os
def report_peak_memory():
    peak = [line for line in open("/proc/self/status") if line.startswith("VmHWM")]
    print(int(peak[0].split()[1]) * 1024, flush=True)
    os._exit(0)
def report_after_paint(widget):
    from PySide6.QtCore import QTimer
    paint = widget.paintEvent
    def paint_and_report(self, event):
        paint(self, event)
        QTimer.singleShot(0, report_peak_memory)
    widget.paintEvent = paint_and_report
"""
APP_SCRIPT = """
from lossexplorer.cli import main
import gc, sys
freeze = gc.freeze  # called by the app after it creates the window
def instrument_and_freeze():
    report_after_paint(sys.modules["lossexplorer.ui.views.canvas.data_canvas"].DataCanvas)
    freeze()
gc.freeze = instrument_and_freeze
main([])
"""
PEER_SCRIPT = """
import pyqtgraph
report_after_paint(pyqtgraph.PlotWidget)
app = pyqtgraph.mkQApp()
plot = pyqtgraph.PlotWidget()
plot.plot([0, 1], [0, 1])
plot.resize(1280, 720)
plot.show()
app.exec()
"""


def measure_launch(script):
    start = perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", INSTRUMENTATION_SCRIPT + script], stdout=subprocess.PIPE
    ) as child:
        memory = int(child.stdout.readline())
        return perf_counter() - start, memory


def measure_uninstrumented_launch(*command):
    """Return the seconds until Qt logs a canvas paint; the executable cannot be instrumented."""
    environment = os.environ | {
        "QT_LOGGING_RULES": "qt.widgets.painting=true",
        "QT_FORCE_STDERR_LOGGING": "1",
    }
    start = perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as child:
        is_canvas_drawn = any(b"Drawing" in line and b"dataCanvas" in line for line in child.stderr)
        elapsed = perf_counter() - start
        child.kill()
    if not is_canvas_drawn:
        raise RuntimeError(f"{command[0]} exited without drawing its window.")
    return elapsed


def run_benchmarks():
    if sys.platform != "linux":
        return
    compileall.compile_dir(Path(lossexplorer.__file__).parent, quiet=1)  # as installing does
    measurements = [(measure_launch(APP_SCRIPT), measure_launch(PEER_SCRIPT)) for _ in range(9)]
    for index, title in enumerate(("launch to first frame", "peak memory at launch")):
        app_value, peer_value = (
            median(pair[side][index] for pair in measurements) for side in (0, 1)
        )
        yield title, app_value, "bare pyqtgraph window", peer_value, 1 / 1.5
    if EXECUTABLE.exists():
        source_command = (sys.executable, "-m", "lossexplorer")
        measurements = [
            (
                measure_uninstrumented_launch(EXECUTABLE),
                measure_uninstrumented_launch(*source_command),
            )
            for _ in range(9)
        ]
        executable_seconds, source_seconds = map(median, zip(*measurements, strict=True))
        yield "launch of the executable", executable_seconds, "from source", source_seconds, 1 / 1.3
