"""Measure how long each kind of task takes, to decide whether it can run on the GUI thread."""

import math
from collections.abc import Callable, Hashable
from copy import replace
from dataclasses import dataclass
from time import thread_time
from typing import Any, NamedTuple

from lossexplorer.experiment.scene import Scene

SYNC_BUDGET_MS = 16.0  # one frame at 60 Hz
# A measurement does not apply to a task this many times larger. Windows measures a thread's time in
# ticks of 15.6 ms, so a small task can measure 0.
MAX_EXTRAPOLATION_FACTOR = 4
# The GUI thread does not wait for an unmeasured task on more examples than this.
MAX_AWAITED_SIZE = 20_000


class _Measurement(NamedTuple):
    duration_ms: float
    size: int


_latest_measurements: dict[Hashable, _Measurement] = {}


@dataclass(frozen=True)
class Workload:
    """Identifies a task for timing. Tasks with the same `key` take time proportional to `size`."""

    key: Hashable
    size: int = 1
    # False if the duration also depends on the values, as an iterative solver's does.
    is_predictable: bool = True
    # Multiplies SYNC_BUDGET_MS. Infinity runs the task on the GUI thread whatever it takes.
    budget_factor: float = 1.0
    # For a task that repeats its unit of work: the number of repetitions, given the result.
    count_repetitions: Callable[[Any], int] = lambda _: 1

    @classmethod
    def from_scene(cls, task_name: Hashable, scene: Scene) -> Workload:
        """Describe a task whose time is proportional to the number of examples in `scene`."""
        settings = scene.settings
        key = (
            task_name,
            settings.loss,
            settings.features,
            settings.hidden,
            settings.optimizer,
            settings.batch,
            bool(settings.l1),
            bool(settings.l2),
            len(scene.data.class_names),
        )
        return cls(key, max(len(scene.data) + len(scene.test_data or ()), 1))

    def as_unpredictable(self) -> Workload:
        return replace(self, is_predictable=False)

    @property
    def budget_ms(self) -> float:
        """The longest that the task may block the GUI thread."""
        return SYNC_BUDGET_MS * self.budget_factor

    @property
    def is_always_synchronous(self) -> bool:
        return self.budget_factor == math.inf

    @property
    def expected_ms(self) -> float | None:
        """The latest measured time, scaled to `size`, or None if no measurement applies."""
        measurement = _latest_measurements.get(self.key)
        if measurement is None:
            return None
        duration_ms = measurement.duration_ms * self.size / measurement.size
        is_extrapolated = self.size > MAX_EXTRAPOLATION_FACTOR * measurement.size
        return None if is_extrapolated and duration_ms <= self.budget_ms else duration_ms

    @property
    def is_expected_fast(self) -> bool:
        expected_ms = self.expected_ms
        return expected_ms is not None and expected_ms <= self.budget_ms

    @property
    def is_worth_waiting_for(self) -> bool:
        """Whether a background task may well finish within the budget."""
        if self.expected_ms is None:
            return self.size <= MAX_AWAITED_SIZE and self.budget_ms > 0
        return self.is_expected_fast

    def record_duration(self, duration_ms: float) -> None:
        _latest_measurements[self.key] = _Measurement(duration_ms, self.size)

    def run_and_measure[Result](self, task: Callable[[], Result]) -> Result:
        # The thread's CPU time excludes waiting for the GIL, so any thread measures the same.
        start_seconds = thread_time()
        result = task()
        duration_ms = 1000 * (thread_time() - start_seconds)
        self.record_duration(duration_ms / max(self.count_repetitions(result), 1))
        return result


SYNCHRONOUS_WORKLOAD = Workload("synchronous", budget_factor=math.inf)


def clear_measurements() -> None:
    _latest_measurements.clear()
