"""Schedules the reference solve and the training steps of one run, possibly asynchronously."""

from collections.abc import Callable
from copy import replace
from time import perf_counter

from PySide6.QtCore import QObject

from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run
from lossexplorer.ui.state.task_runner import EVALUATION_EXECUTOR, SOLVER_EXECUTOR, LatestTaskRunner
from lossexplorer.ui.state.task_timing import Workload

MAX_STEP_BATCH_SECONDS = 0.15  # a batch of steps ends early after this, to show a frame


class RunController:
    def __init__(self, run: Run, parent: QObject, on_delivery: Callable[[], None]) -> None:
        self.run = run
        self._solve_runner = LatestTaskRunner(parent, SOLVER_EXECUTOR)
        self._step_runner = LatestTaskRunner(parent, EVALUATION_EXECUTOR)
        self._is_solving = False
        self._is_stepping = False
        # True if the next step ends the run, which requires the reference solution.
        self._needs_reference_solution = False
        for runner in (self._solve_runner, self._step_runner):
            runner.result_delivered.connect(on_delivery)

    @property
    def needs_solve(self) -> bool:
        return not (self.run.reference_solution or self._is_solving) and self.run.scene.is_trainable

    @property
    def can_step(self) -> bool:
        is_blocked = self._is_stepping or (
            self._needs_reference_solution and not self.run.reference_solution
        )
        return not (self.run.is_finished or is_blocked)

    def cancel_step(self) -> None:
        """Discard any step in progress, leaving the run unchanged."""
        self._step_runner.cancel()
        self._is_stepping = False

    def set_run(self, run: Run) -> None:
        if run is not self.run:
            self.run = run
            self._is_solving = False
            self._needs_reference_solution = False
            self._solve_runner.cancel()

    def delete_task_runners(self) -> None:
        self._solve_runner.cancel_and_delete()
        self._step_runner.cancel_and_delete()

    def start_solve(self) -> None:
        if self.needs_solve:
            self._is_solving = True
            self._solve_runner.submit(
                self.run.compute_evaluated_reference,
                self.run.set_reference_solution,
                Workload.from_scene("solve", self.run.scene).as_unpredictable(),
            )

    def describe_step_workload(self, budget_factor: float) -> Workload:
        """Return the workload of one step. A step on a subsample is timed separately."""
        state = self.run.latest_frame.state
        trace = state.trace if state.steps_since_data_change else None
        is_full_batch = trace is not None and trace.sample_indices is None
        workload = Workload.from_scene(("step", is_full_batch), self.run.scene)
        return replace(
            workload,
            budget_factor=budget_factor,
            count_repetitions=lambda frame: frame.state.step - state.step if frame else 1,
        )

    def start_steps(self, workload: Workload, step_count: int, *, is_displayed: bool) -> bool:
        """Start `step_count` steps, and return whether they started.

        An asynchronous result is recorded when it is delivered.
        """
        run = self.run
        state = self.run.latest_frame.state
        if not self.can_step:
            return False

        def compute_frame() -> Frame | None:
            deadline = perf_counter() + MAX_STEP_BATCH_SECONDS
            frame = run.try_compute_next_frame(state, step_count, lambda: perf_counter() > deadline)
            return frame.precompute_loss_margins() if frame and is_displayed else frame

        self._is_stepping = True
        self._step_runner.submit(compute_frame, self._on_step_finished, workload)
        if self._needs_reference_solution and run.reference_solution and not self._is_stepping:
            # The reference solve completed synchronously, so retry the step.
            return self.start_steps(workload, step_count, is_displayed=is_displayed)
        return True

    def _on_step_finished(self, frame: Frame | None) -> None:
        self._is_stepping = False
        self._needs_reference_solution = frame is None
        if frame:
            self.run.record_frame(frame)
        else:
            self.start_solve()
