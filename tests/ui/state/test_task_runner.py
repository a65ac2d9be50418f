"""A task runs on the GUI thread only if its measured time is within the budget."""

import threading
from threading import Event

import pytest

from lossexplorer.ui.state import task_timing
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.state.task_timing import Workload


@pytest.fixture
def runner(qapp):
    task_runner = LatestTaskRunner(None)
    yield task_runner
    task_runner.close()


def submit_thread_probe(runner, workload):
    """Return a list that receives whether the task ran on the GUI thread."""
    results = []
    runner.submit(
        lambda: threading.current_thread() is threading.main_thread(), results.append, workload
    )
    return results


def test_unmeasured_task_runs_in_background_and_then_inline(runner, qtbot):
    first_results = submit_thread_probe(runner, Workload("probe"))
    assert first_results == [False]
    assert submit_thread_probe(runner, Workload("probe")) == [True]
    qtbot.wait(1)
    assert first_results == [False]  # the queued signal does not deliver it again


def test_unpredictable_task_never_runs_inline(runner):
    for _ in range(2):
        assert submit_thread_probe(runner, Workload("probe").as_unpredictable()) == [False]


def test_measurement_scales_with_size(runner, qtbot):
    Workload("probe", size=100).record_duration(task_timing.SYNC_BUDGET_MS / 2)
    results = submit_thread_probe(runner, Workload("probe", size=300))
    assert results == []
    qtbot.waitUntil(lambda: results == [False])


def test_zero_measurement_does_not_apply_to_much_larger_task(runner, qtbot):
    Workload("probe", size=60).record_duration(0.0)
    results = submit_thread_probe(runner, Workload("probe", size=1_000_000))
    assert results == []
    qtbot.waitUntil(lambda: results == [False])


def test_unmeasured_slow_task_is_delivered_after_submit_returns(runner, qtbot, monkeypatch):
    monkeypatch.setattr(task_timing, "SYNC_BUDGET_MS", 1.0)
    release_event = Event()
    results = []
    runner.submit(release_event.wait, results.append, Workload("blocked"))
    assert results == []
    release_event.set()
    qtbot.waitUntil(lambda: results == [True])


def test_canceled_task_is_not_delivered(runner, qtbot):
    release_event = Event()
    results = []
    runner.submit(release_event.wait, results.append)
    assert runner.will_deliver
    runner.cancel()
    assert not runner.will_deliver
    release_event.set()
    qtbot.waitUntil(lambda: not runner.is_busy)
    assert results == []
