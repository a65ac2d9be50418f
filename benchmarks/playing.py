"""Time timer-driven playback on an X display, and a loss comparison on a million points."""

import os
import subprocess
import sys
import time

from PySide6.QtCore import QEventLoop, QTimer

from lossexplorer.experiment.scene import DatasetSpec, create_default_scene
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.main_window import MainWindow

SAMPLE_COUNTS = (200, 2000, 20_000, 200_000)


def run_event_loop(duration_seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * duration_seconds), loop.quit)
    loop.exec()


def measure_playback(sample_count, *, is_comparing):
    """Print the CPU seconds (all threads) and wall-clock seconds per displayed step."""
    get_or_create_application()
    window = MainWindow(
        create_default_scene().with_generated_data(DatasetSpec("overlap", sample_count, 0.5, 7))
    )
    window.show()
    playback = window.workspace.playback
    if is_comparing:
        window.window_actions.compare_losses.trigger()
    while playback.is_stale or playback.run_manager.needs_solve:
        run_event_loop(0.05)
    window.window_actions.restart.trigger()
    while playback.is_stale or playback.run_manager.needs_solve or playback.frame.state.step < 3:
        run_event_loop(0.02)
    first_step = playback.frame.state.step
    cpu_start = time.process_time()
    wall_start = time.perf_counter()
    run_event_loop(1.5)
    step_count = max(playback.frame.state.step - first_step, 1)
    print(
        (time.process_time() - cpu_start) / step_count,
        (time.perf_counter() - wall_start) / step_count,
    )
    sys.stdout.flush()
    os._exit(0)  # closing would wait for the running tasks


def measure_in_subprocess(platform, *arguments):
    command = [sys.executable, "-m", __name__, *map(str, arguments)]
    output = subprocess.check_output(command, env=os.environ | {"QT_QPA_PLATFORM": platform})
    return [*map(float, output.split())]


def run_benchmarks():
    for sample_count in SAMPLE_COUNTS if os.environ.get("DISPLAY") else ():
        cpu_seconds, _ = measure_in_subprocess("xcb", sample_count)
        yield (
            f"processor time a frame on X, {sample_count:,} points",
            cpu_seconds,
            "60 frames a second",
            1 / 60,
            1,
        )
    _, elapsed_seconds = measure_in_subprocess("offscreen", 1_000_000, "comparing")
    yield "a step of six losses, 1,000,000 points", elapsed_seconds, "20 steps a second", 1 / 20, 1


if __name__ == "__main__":
    measure_playback(int(sys.argv[1]), is_comparing=bool(sys.argv[2:]))
