"""Measure how long each action blocks the GUI thread on large datasets; the limit is 100 ms."""

import json
import os
import subprocess
import sys
import traceback
from functools import partial
from itertools import pairwise
from time import perf_counter

from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from benchmarks.timing import get_peak_memory
from lossexplorer.experiment.scene import DatasetSpec, create_default_scene
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.main_window import MainWindow

MAX_STALL_SECONDS = 0.1
LEFT = Qt.MouseButton.LeftButton
SCENES = (
    ("linear", "overlap", 100_000, {}),
    ("rbf", "moons", 100_000, {"features": "rbf", "l2": 0.001}),
    ("five classes", "five", 100_000, {"loss": "cross-entropy"}),
    ("linear", "overlap", 999_000, {}),
    ("cubic", "moons", 999_000, {"features": "cubic", "l2": 0.001}),
    ("rbf", "moons", 999_000, {"features": "rbf", "l2": 0.001}),
    ("stumps", "moons", 999_000, {"features": "stumps", "loss": "exponential"}),
    ("five classes", "five", 999_000, {"loss": "cross-entropy"}),
)


def measure_longest_stall(window, action, monitor_seconds=0.45):
    """Return the longest interval between ticks of a 1 ms timer, during and after `action`."""
    tick_times = [perf_counter()]
    loop = QEventLoop()
    timer = QTimer(interval=1)
    timer.timeout.connect(lambda: tick_times.append(perf_counter()))
    timer.start()

    def run_action():
        action()
        QTimer.singleShot(int(1000 * monitor_seconds), loop.quit)

    QTimer.singleShot(0, run_action)
    loop.exec()
    while window.workspace.playback.is_stale or window.workspace.async_edits.is_busy:
        QTimer.singleShot(int(1000 * monitor_seconds), loop.quit)
        loop.exec()
    return max(after - before for before, after in pairwise([*tick_times, perf_counter()]))


def generate_actions(window):
    commands = window.window_actions
    canvas = window.findChild(QWidget, "dataCanvas")
    center = QPoint(250, 250)

    def drag_with_tool(tool):
        commands.tools[tool].trigger()
        QTest.mousePress(canvas.viewport(), LEFT, pos=center)
        for move_index in range(1, 9):
            position = center + QPoint(10 * move_index, 0)
            QTimer.singleShot(
                40 * move_index, partial(QTest.mouseMove, canvas.viewport(), position)
            )
        QTimer.singleShot(360, partial(QTest.mouseRelease, canvas.viewport(), LEFT, pos=position))

    yield "training", commands.restart.trigger
    yield "hovering", lambda: QTest.mouseMove(window.windowHandle(), canvas.mapTo(window, center))
    yield (
        "adding a point",
        lambda: QTest.mouseClick(canvas.viewport(), Qt.MouseButton.RightButton, pos=center),
    )
    yield "undo", commands.undo.trigger
    yield "dragging", partial(drag_with_tool, "point")
    yield "erasing", partial(drag_with_tool, "erase")
    yield "zooming", commands.zoom_in.trigger
    for name, action in commands.tabs.items():
        if action.isVisible():
            yield f"the {name} tab", action.trigger
    yield "the first tab", commands.tabs["training"].trigger
    yield "scrubbing", partial(window.workspace.playback.seek, 0)
    yield "playing", commands.play_pause.trigger
    yield "a new loss", commands.losses["hinge"].trigger
    yield (
        "who pulls",
        partial(window.workspace.view_state.update_options, shows_gradient_magnitudes=True),
    )
    yield (
        "pulls off",
        partial(window.workspace.view_state.update_options, shows_gradient_magnitudes=False),
    )
    yield "gradient descent", lambda: window.workspace.document.update_settings("", optimizer="gd")
    yield "auto", lambda: window.workspace.document.update_settings("", optimizer="auto")
    yield "copying the figure", window.export_commands.copy_figure
    yield "copying as Python", window.export_commands.copy_python_script
    yield "a new sample", commands.resample.trigger
    yield (
        "test points",
        partial(window.workspace.async_edits.split_test_set, 0.2, generate_new=False),
    )
    yield "undo again", commands.undo.trigger
    yield "comparing", commands.compare_losses.trigger
    for second in range(6):
        yield f"comparing, {second}", lambda: None


def exit_on_exception(*exception_info):
    traceback.print_exception(*exception_info)
    os._exit(1)


def measure_stalls(name, sample_count, settings):
    get_or_create_application()
    sys.excepthook = exit_on_exception
    scene = (
        create_default_scene()
        .with_generated_data(DatasetSpec(name, sample_count, 0.5, 7))
        .with_settings(**settings)
    )
    window = MainWindow(scene)
    del scene
    window.show()
    measure_longest_stall(window, lambda: None, monitor_seconds=1.0)
    stall_seconds = {}
    peak_bytes = {}
    for action_name, action in generate_actions(window):
        stall_seconds[action_name] = measure_longest_stall(window, action)
        peak_bytes[action_name] = get_peak_memory()
    print(json.dumps([stall_seconds, peak_bytes]), flush=True)
    os._exit(0)  # closing would wait for the solver tasks


def run_benchmarks():
    for scene_index, (model_name, _, sample_count, _) in enumerate(
        SCENES if sys.platform == "linux" else ()
    ):
        command = [sys.executable, "-m", __name__, str(scene_index)]
        stall_seconds, peak_bytes = json.loads(subprocess.check_output(command))
        slowest_action = max(stall_seconds, key=stall_seconds.get)
        scene_title = f"{model_name}, {sample_count:,} points"
        yield (
            f"longest stall, {scene_title}: {slowest_action}",
            stall_seconds[slowest_action],
            "allowed",
            MAX_STALL_SECONDS,
            1,
        )
        if sample_count > 500_000:
            yield f"peak memory, {scene_title}", max(peak_bytes.values()), "allowed", 600e6, 1


if __name__ == "__main__":
    measure_stalls(*SCENES[int(sys.argv[1])][1:])
