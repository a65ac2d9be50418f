"""Time a network step against scikit-learn, and a frame with the Network tab open."""

import warnings
from statistics import median

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import lossexplorer
from benchmarks.frames import APP, close_widgets, open_window
from benchmarks.timing import measure_interleaved, measure_seconds
from lossexplorer.core.datasets.generators import DATASET_GENERATORS


def benchmark_step(sample_count, steps):
    data = DATASET_GENERATORS["spiral"].generate_dataset(sample_count)
    peer = MLPClassifier(
        (8, 8),
        activation="tanh",
        alpha=0,
        batch_size=sample_count,
        learning_rate_init=0.03,
        max_iter=steps,
        n_iter_no_change=steps,
        shuffle=False,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        app_seconds, peer_seconds = measure_interleaved(
            lambda: lossexplorer.fit(data.points, data.labels, features="network", steps=steps),
            lambda: peer.fit(data.points, data.labels),
            5,
        )
    return (
        f"network step, {sample_count:,} points",
        app_seconds / steps,
        "MLPClassifier",
        peer_seconds / steps,
        2,
    )


def benchmark_frame(hidden, shows_hidden_space):
    """Time the playback frames, each of which takes up to ten steps."""
    window = open_window(200, "spiral", features="network", hidden=hidden)
    window.workspace.view_state.update_options(
        active_tab="network", shows_hidden_space=shows_hidden_space
    )
    playback = window.workspace.playback
    times = []

    def render_frame():
        playback.advance_steps(playback.steps_per_frame)
        APP.processEvents()

    while not playback.is_at_end:
        times.append(measure_seconds(render_frame))
    close_widgets(window)
    view = "learned space" if shows_hidden_space else "diagram"
    return f"frame, {hidden} units, {view}", median(times), "60 frames a second", 1 / 60, 1


def run_benchmarks():
    yield benchmark_step(200, 500)
    yield benchmark_step(20_000, 60)
    for hidden, shows_hidden_space in (("8,8", False), ("16,16", False), ("8,2", True)):
        yield benchmark_frame(hidden, shows_hidden_space)
