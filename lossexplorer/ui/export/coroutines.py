"""Generator-based coroutines that let the event loop run during an export."""

import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from PySide6.QtCore import QCoreApplication

# Yields the completed fraction, or None if it is unchanged. The driver must process Qt events
# between iterations, because they deliver the results of background tasks.
# Closing the generator cancels the export.
type ExportCoroutine[Result] = Generator[float | None, None, Result]
FUTURE_TIMEOUT_SECONDS = 0.004
POLL_INTERVAL_SECONDS = 0.002
_EXECUTOR = ThreadPoolExecutor(1)


def run_to_completion[Result](
    coroutine: ExportCoroutine[Result],
    process_events: Callable[[], object] = QCoreApplication.processEvents,
) -> Result:
    """Block until `coroutine` returns, calling `process_events` after each iteration."""
    with closing(coroutine):
        while True:
            try:
                next(coroutine)
            except StopIteration as stop:
                result: Result = stop.value
                return result
            process_events()


def run_in_background[Result](task: Callable[[], Result]) -> ExportCoroutine[Result]:
    """Run `task` on a worker thread, and yield until its result is available."""
    future = _EXECUTOR.submit(task)
    while wait([future], FUTURE_TIMEOUT_SECONDS).not_done:
        yield None
    return future.result()


def wait_until(predicate: Callable[[], bool]) -> Iterable[None]:
    while not predicate():
        # Sleeping releases the CPU to the worker threads.
        time.sleep(POLL_INTERVAL_SECONDS)
        yield None
