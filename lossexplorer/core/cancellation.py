"""Cooperative cancellation and pausing of background computations."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event
from time import monotonic

_cancel_event: ContextVar[Event | None] = ContextVar("cancel_event", default=None)
_pause_deadline = 0.0  # in seconds of `monotonic()`


def run_cancellable[Result](cancel_event: Event, function: Callable[[], Result]) -> Result:
    """Call `function`, in which `raise_if_cancelled` raises once `cancel_event` is set."""
    token = _cancel_event.set(cancel_event)
    try:
        raise_if_cancelled()
        return function()
    finally:
        _cancel_event.reset(token)


def pause_workers(seconds: float) -> None:
    """Block cancellable computations at their next poll for `seconds`, to release the GIL."""
    global _pause_deadline
    _pause_deadline = monotonic() + seconds


def raise_if_cancelled() -> None:
    """Wait for any pause to end, then raise CancelledError if this computation is canceled."""
    cancel_event = _cancel_event.get()
    if cancel_event is None:
        return
    while (remaining_seconds := _pause_deadline - monotonic()) > 0:
        if cancel_event.wait(remaining_seconds):
            break
    if cancel_event.is_set():
        raise CancelledError
