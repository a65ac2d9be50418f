"""Run tasks on worker threads, and deliver their results on the GUI thread."""

import ctypes
import math
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any
from weakref import WeakSet

from PySide6.QtCore import QObject, Qt, Signal

from lossexplorer.core.cancellation import run_cancellable
from lossexplorer.core.errors import InputError
from lossexplorer.ui.state.task_timing import Workload

# Tasks on large data sets share two threads. More would starve the GUI thread, and each running
# task needs its own intermediate arrays.
SOLVER_EXECUTOR = ThreadPoolExecutor(1)
EVALUATION_EXECUTOR = ThreadPoolExecutor(1)
M_ARENA_MAX = -8  # from glibc's malloc.h

_shared_executor_futures: defaultdict[Executor, WeakSet[Future[None]]] = defaultdict(WeakSet)


def limit_malloc_arenas() -> None:
    """Share one arena, so that threads reuse freed memory. This saves 130 MB on a large set."""
    # musl has no mallopt, and no per-thread arenas.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_ARENA_MAX, 1)


@dataclass
class _Task:
    compute: Callable[[], Any]
    on_result: Callable[[Any], object]
    cancel_event: Event = field(default_factory=Event)
    outcome: Future[Any] = field(default_factory=Future)


class LatestTaskRunner(QObject):
    """Runs at most one task at a time. Of those submitted meanwhile, only the latest is kept.

    With `queue_all`, no task is dropped, even on closing. Saves need that.
    """

    result_delivered = Signal()  # after a result that `submit` did not deliver itself
    _task_finished = Signal()

    def __init__(
        self, parent: QObject, executor: Executor | None = None, *, queue_all: bool = False
    ) -> None:
        """Without a shared `executor`, the runner has a thread of its own."""
        super().__init__(parent)
        self._executor = executor or ThreadPoolExecutor(1)
        self._executor_futures = _shared_executor_futures[executor] if executor else WeakSet()
        self._queue_all = queue_all
        self._started_tasks: deque[tuple[_Task, Future[None]]] = deque()
        self._pending_task: _Task | None = None
        self._is_closed = False
        self._is_delete_pending = False
        self._task_finished.connect(self._on_task_finished, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return bool(self._started_tasks)

    @property
    def will_deliver(self) -> bool:
        """Whether a submitted task has been neither delivered nor canceled."""
        is_running = any(not task.cancel_event.is_set() for task, _ in self._started_tasks)
        return is_running or self._pending_task is not None

    def submit[Result](
        self,
        compute: Callable[[], Result],
        on_result: Callable[[Result], object],
        workload: Workload | None = None,
    ) -> None:
        """Pass the result of `compute` to `on_result`, on the GUI thread.

        Without a `workload`, the task always runs in the background. With one, it runs inline if
        its measured time is within the budget. An unmeasured or unpredictable task runs in the
        background. If it may be fast, this call waits up to the budget, to avoid a stale frame.
        """
        if workload is None:
            self._enqueue_task(_Task(compute, on_result))
            return
        measured_compute = partial(workload.run_and_measure, compute)
        is_reliably_fast = workload.is_expected_fast and workload.is_predictable
        if workload.is_always_synchronous or is_reliably_fast:
            self.cancel()
            on_result(measured_compute())
            return
        is_idle = not self.is_busy and all(future.done() for future in self._executor_futures)
        should_wait = is_idle and workload.is_worth_waiting_for
        if should_wait:
            # A task that is canceled before it can be measured is not waited for again.
            workload.record_duration(math.inf)
        self._enqueue_task(_Task(measured_compute, on_result))
        if should_wait:
            self._deliver_within(workload.budget_ms)

    def cancel(self) -> None:
        """Cancel every submitted task, and deliver none of their results."""
        self._pending_task = None
        for task, _ in self._started_tasks:
            task.cancel_event.set()

    def cancel_and_delete(self) -> None:
        """Cancel every task, and delete this runner once they have stopped."""
        self._is_delete_pending = True
        self.cancel()
        if not self.is_busy:
            self.deleteLater()

    def close(self) -> None:
        self._is_closed = True
        if not self._queue_all:
            self.cancel()
            self._started_tasks = deque(
                (task, future) for task, future in self._started_tasks if not future.cancel()
            )
        self.wait_for_tasks()

    def wait_for_tasks(self) -> None:
        wait([future for _, future in self._started_tasks])

    def _enqueue_task(self, task: _Task) -> None:
        self._pending_task = task
        self._start_pending_task()

    def _start_pending_task(self) -> None:
        task = self._pending_task
        if task and (self._queue_all or not self.is_busy) and not self._is_closed:
            self._pending_task = None
            future = self._executor.submit(self._run_task, task)
            self._executor_futures.add(future)
            self._started_tasks.append((task, future))

    def _run_task(self, task: _Task) -> None:
        try:
            task.outcome.set_result(run_cancellable(task.cancel_event, task.compute))
        except CancelledError:
            task.outcome.cancel()  # storing the error's traceback would keep its arrays alive
        except Exception as error:
            task.outcome.set_exception(error)
        self._task_finished.emit()

    def _deliver_within(self, timeout_ms: float) -> None:
        """Deliver the result of the only started task, if it finishes within `timeout_ms`."""
        if not self.is_busy:  # the runner is closed
            return
        task, future = self._started_tasks[0]
        if wait([future], timeout_ms / 1000).done:
            self._started_tasks.popleft()
            task.on_result(task.outcome.result())

    def _on_task_finished(self) -> None:
        # The signal of a task that `_deliver_within` has delivered arrives here too.
        if not self.is_busy or not self._started_tasks[0][0].outcome.done():
            return
        task, future = self._started_tasks.popleft()
        future.result()
        self._start_pending_task()
        if self._is_delete_pending:
            self.deleteLater()
        elif not self._is_closed and not task.cancel_event.is_set():
            task.on_result(task.outcome.result())
            self.result_delivered.emit()


def has_busy_task_runner(*owners: QObject) -> bool:
    return any(
        runner.is_busy for owner in owners for runner in owner.findChildren(LatestTaskRunner)
    )


def close_task_runners(*owners: QObject) -> None:
    for owner in owners:
        for runner in owner.findChildren(LatestTaskRunner):
            runner.close()


def catch_input_error[Result](compute: Callable[[], Result]) -> Result | InputError:
    """Return the result of `compute`, or its `InputError`, which is for the user to correct."""
    try:
        return compute()
    except InputError as error:
        return error.with_traceback(None)  # the traceback would keep the task's arrays alive


class AsyncValue[Result](QObject):
    """The latest result of a recomputed value. It `is_stale` while a newer one is pending."""

    result_ready = Signal()

    def __init__(self, parent: QObject, executor: Executor | None = EVALUATION_EXECUTOR) -> None:
        super().__init__(parent)
        self.result: Result | None = None
        self.is_stale = False
        self._key: object = None
        self._task_runner = LatestTaskRunner(self, executor)

    def request(
        self, key: object, compute: Callable[[], Result], workload: Workload | None = None
    ) -> None:
        """Compute the result for `key`, unless that is the key most recently requested."""
        if key != self._key:
            self._key = key
            self.is_stale = True
            self._task_runner.submit(compute, partial(self._on_result_ready, key), workload)

    def invalidate(self) -> None:
        """Mark the result as stale, when its replacement cannot be requested yet."""
        self._key = None
        self.is_stale = True

    def clear(self) -> None:
        """Release the result, and cancel any pending computation."""
        self.result = None
        self._key = None
        self.is_stale = False
        self._task_runner.cancel()

    def clear_and_notify(self) -> None:
        self.clear()
        self.result_ready.emit()

    def _on_result_ready(self, key: object, result: Result) -> None:
        self.result = result
        self.is_stale = key != self._key
        self.result_ready.emit()
