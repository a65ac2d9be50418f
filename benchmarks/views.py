"""Time the frames of every view and model at display scale 2, against a target frame rate."""

import os
import subprocess
import sys
from copy import replace
from itertools import product
from statistics import median

from benchmarks.frames import (
    APP,
    close_widgets,
    make_gesture_callback,
    make_training_callback,
    open_window,
)
from benchmarks.samples import generate_ten_classes
from benchmarks.timing import measure_seconds
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.views import TAB_VIEWS

TARGET_FRAME_RATES = {200: 120, 20_000: 60}
MODELS = {
    "separable, hinge": ("separable", {"loss": "hinge"}),
    "imbalanced, sgd": ("imbalanced", {"optimizer": "sgd"}),
    "cubic": ("moons", {"features": "cubic"}),
    "rbf": ("moons", {"features": "rbf"}),
    "AdaBoost": ("moons", {"features": "stumps", "loss": "exponential"}),
}


def measure_frame_seconds(render_frame):
    return median(measure_seconds(render_frame) for _ in range(40))


def load_ten_classes(window):
    scene = window.workspace.document.scene
    data = LabeledDataset(*generate_ten_classes(len(scene.data)), tuple("abcdefghij"))
    window.workspace.document.apply_edit("ten classes", replace(scene, data=data))


def generate_windows(sample_count):
    for name, (dataset, settings) in MODELS.items():
        yield name, open_window(sample_count, dataset, **settings)
    window = open_window(sample_count, loss="cross-entropy")
    load_ten_classes(window)
    yield "ten classes", window
    for name, is_primary in product(TAB_VIEWS, (False, True)):
        settings = {"features": "network"} if name == "network" else {}
        window = open_window(sample_count, **settings)
        if name == "compare":
            window.window_actions.compare_losses.trigger()
        window.workspace.view_state.update_options(
            active_tab=name, primary_card="tabs" if is_primary else "data"
        )
        suffix = ", big" if is_primary else ""
        yield f"{name} tab{suffix}", window
    for card in ("data", "margins"):
        window = open_window(sample_count)
        view_state = window.workspace.view_state
        view_state.set_options(view_state.options.with_maximized_toggled(card))
        yield f"{card} filling the window", window
    window = open_window(sample_count)
    window.workspace.view_state.update_options(shows_gradient_magnitudes=True)
    yield "who pulls", window


def measure_frames(sample_count):
    for name, window in generate_windows(sample_count):
        APP.processEvents()
        for runner in window.findChildren(LatestTaskRunner):  # such as a regularization path
            runner.wait_for_tasks()
        yield name, measure_frame_seconds(make_training_callback(window))
        close_widgets(window)
    window = open_window(sample_count)
    yield "dragging", measure_frame_seconds(make_gesture_callback(window, "point"))
    close_widgets(window)


def run_benchmarks():
    for sample_count, frame_rate in TARGET_FRAME_RATES.items():
        command = [sys.executable, "-m", "benchmarks.views", str(sample_count)]
        output = subprocess.check_output(command, env=os.environ | {"QT_SCALE_FACTOR": "2"})
        lines = (line.split(":") for line in output.decode().splitlines())
        for name, elapsed_seconds in lines:
            yield (
                f"{name}, {sample_count:,} points",
                float(elapsed_seconds),
                f"{frame_rate} frames a second",
                1 / frame_rate,
                1,
            )


if __name__ == "__main__":
    for name, elapsed_seconds in measure_frames(int(sys.argv[1])):
        print(f"{name}:{elapsed_seconds}", flush=True)
