"""Asynchronous code paths for large data sets, forced on small ones by a negative time budget."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from PySide6.QtCore import QObject

from lossexplorer.core.arrays import make_batch_slices
from lossexplorer.experiment.run import Run
from lossexplorer.ui.state import task_timing
from lossexplorer.ui.state.task_runner import LatestTaskRunner


@pytest.fixture
def async_user(open_app, monkeypatch):
    monkeypatch.setattr(task_timing, "SYNC_BUDGET_MS", -1)
    user = open_app(optimizer="exact")
    user.run_until_idle()
    return user


def test_edit_is_stored_immediately_and_displayed_after_setup(async_user):
    initial_theta = async_user.frame.theta
    async_user.click((3.5, -3.5))
    async_user.click((-3.5, 3.5))
    assert len(async_user.scene.data) == 62
    assert async_user.scene.warm_start_theta is initial_theta
    assert "points misclassified" not in async_user.status_text
    async_user.run_until_idle()
    assert "of 62 points misclassified" in async_user.status_text
    assert async_user.frame.theta == pytest.approx(Run(async_user.scene).run_to_completion().theta)


def test_eraser_uses_current_points_while_frame_is_stale(async_user):
    initial_points = async_user.scene.points
    async_user.click_button("Erase")
    async_user.click(initial_points[0])
    async_user.click(initial_points[-1])
    assert len(async_user.frame.scene.data) == 60
    remaining_points = {tuple(point) for point in async_user.scene.points}
    assert not remaining_points & {tuple(initial_points[0]), tuple(initial_points[-1])}
    assert len(remaining_points) > 50


def test_pending_resample_preserves_concurrent_loss_change(async_user):
    async_user.click_button("New sample")
    async_user.window.window_actions.losses["hinge"].trigger()
    async_user.run_until_idle()
    assert async_user.scene.dataset_spec.seed == 1
    assert async_user.frame.scene.loss.name == "hinge"


def test_pending_resample_is_discarded_when_dataset_changes(async_user):
    async_user.click_button("New sample")
    async_user.window.window_actions.datasets["moons"].trigger()
    async_user.run_until_idle()
    assert async_user.scene.dataset_spec.name == "moons"
    assert async_user.scene.dataset_spec.seed == 0


def test_edit_after_seek_starts_from_displayed_theta(async_user):
    initial_theta = async_user.playback.run.initial_state.theta
    async_user.playback.seek(0)
    async_user.wait_for_tasks()
    async_user.click((3.5, -3.5))
    async_user.run_until_idle()
    assert np.array_equal(async_user.frame.theta, initial_theta)
    assert len(async_user.playback.run.snapshots) == 1


def test_compared_custom_losses_converge_after_rapid_edits(user):
    user.workspace.view_state.update_options(
        compared_losses=("exp(-m)", "(1 - m)^2", "softplus(-m)")
    )
    for x in (-3.5, 3.5):
        user.click((x, -x))
        user.playback.advance_steps()
    user.run_until_idle()
    assert [frame.state.status for frame in user.playback.compared_frames] == ["optimal"] * 4


def test_cancelled_task_stops_at_next_batch_and_frees_executor(qapp, qtbot):
    started = Event()
    results = []
    owner = QObject()
    executor = ThreadPoolExecutor(1)

    def run_until_cancelled():
        started.set()
        while True:
            make_batch_slices(1)

    blocking_runner = LatestTaskRunner(owner, executor)
    queued_runner = LatestTaskRunner(owner, executor)
    blocking_runner.submit(run_until_cancelled, results.append)
    queued_runner.submit(lambda: "next", results.append)
    started.wait()
    blocking_runner.cancel()
    qtbot.waitUntil(lambda: not blocking_runner.is_busy and not queued_runner.is_busy)
    assert results == ["next"]
