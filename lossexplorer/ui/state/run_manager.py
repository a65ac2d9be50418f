"""Maintains one run per displayed loss, synchronized with the document's scene."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject

from lossexplorer.core.optimizers.schedule import StepSchedule
from lossexplorer.experiment.analysis.loss_comparison import build_runs
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import Scene
from lossexplorer.ui.state.run_controller import RunController
from lossexplorer.ui.state.task_runner import EVALUATION_EXECUTOR, LatestTaskRunner
from lossexplorer.ui.state.task_timing import Workload

MAX_STEPS_PER_TASK = 8
# Delivering and painting a frame takes about as long as the steps that lead to it.
STEP_MS_PER_SECOND = 500


class RunRequest(NamedTuple):
    scene: Scene
    compared_losses: tuple[str, ...]
    schedule: StepSchedule  # TRACKING while a point is dragged during playback


class RunManager(QObject):
    """Owns the runs.

    While new runs are built asynchronously, `is_stale` is true and the previous runs are paused.
    """

    def __init__(
        self, parent: QObject, request: RunRequest, on_delivery: Callable[[], None]
    ) -> None:
        super().__init__(parent)
        self._controllers: dict[str, RunController] = {}
        self.runs_by_loss: dict[str, Run] = {}
        self._on_result_delivered = on_delivery
        self._latest_request = self.displayed_request = request
        self._setup_runner = LatestTaskRunner(self, EVALUATION_EXECUTOR)
        self._setup_runner.result_delivered.connect(on_delivery)
        runs = self._describe_setup_workload(request).run_and_measure(
            partial(_build_runs, request, {})
        )
        self._adopt_runs(request, runs)

    @property
    def is_stale(self) -> bool:
        return self._latest_request is not self.displayed_request

    @property
    def is_finished(self) -> bool:
        return not self.is_stale and all(
            controller.run.is_finished for controller in self._controllers.values()
        )

    @property
    def can_step(self) -> bool:
        return not self.is_stale and any(
            controller.can_step for controller in self._controllers.values()
        )

    @property
    def needs_solve(self) -> bool:
        return not self.is_stale and any(
            controller.needs_solve for controller in self._controllers.values()
        )

    def request_runs(self, request: RunRequest) -> None:
        for controller in self._controllers.values():
            controller.cancel_step()
        self._latest_request = request
        # Otherwise `_on_runs_built` submits the latest request, from the runs that it adopts.
        is_fast = self._describe_setup_workload(request).is_expected_fast
        if is_fast or not self._setup_runner.will_deliver:
            self._submit_request(request)

    def start_solves(self) -> None:
        """Start the reference solves, convex losses first, so a slow search cannot delay them."""
        if not self.is_stale:
            for controller in sorted(
                self._controllers.values(),
                key=lambda controller: not controller.run.scene.loss.is_convex,
            ):
                controller.start_solve()

    def start_steps(self, steps_per_second: float) -> bool:
        """Start a step of each run, and return whether any started.

        Slow runs take several steps per task to maintain `steps_per_second`.
        """
        if self.is_stale:
            return False
        # The runs step together, so they share one budget.
        workloads = {
            name: controller.describe_step_workload(budget_factor=1 / len(self._controllers))
            for name, controller in self._controllers.items()
        }
        step_count = _choose_step_count(workloads.values(), steps_per_second)
        primary_loss = self.displayed_request.scene.settings.loss
        started_flags = [
            controller.start_steps(workloads[name], step_count, is_displayed=name == primary_loss)
            for name, controller in self._controllers.items()
        ]
        return any(started_flags)

    def _describe_setup_workload(self, request: RunRequest) -> Workload:
        """A setup that reuses runs or design matrices is faster, so it is timed separately."""
        scene = request.scene
        previous_scene = self.displayed_request.scene if self.runs_by_loss else None
        reuses_runs = scene is previous_scene
        reuses_features = previous_scene is not None and (
            scene.data is previous_scene.data and scene.settings == previous_scene.settings
        )
        task_key = ("setup", len(request.compared_losses), reuses_runs, reuses_features)
        return Workload.from_scene(task_key, scene)

    def _submit_request(self, request: RunRequest) -> None:
        # If only the compared losses changed, reuse the runs of the losses that remain.
        reuse_runs = (
            request.scene is self.displayed_request.scene
            and request.compared_losses != self.displayed_request.compared_losses
        )
        task = partial(_build_runs, request, self.runs_by_loss, reuse_runs=reuse_runs)
        self._setup_runner.submit(
            task, partial(self._on_runs_built, request), self._describe_setup_workload(request)
        )

    def _on_runs_built(self, request: RunRequest, runs: dict[str, Run]) -> None:
        # During a drag, adopt slightly stale runs, or the display would not update.
        is_tracking = request.schedule is self._latest_request.schedule is StepSchedule.TRACKING
        if request is self._latest_request or is_tracking:
            self._adopt_runs(request, runs)
        if self.is_stale:
            self._submit_request(self._latest_request)

    def _adopt_runs(self, request: RunRequest, runs: dict[str, Run]) -> None:
        previous_controllers = self._controllers
        self.displayed_request = request
        self.runs_by_loss = runs
        self._controllers = {}
        for name, run in runs.items():
            self._controllers[name] = previous_controllers.get(name) or RunController(
                run, self, self._on_result_delivered
            )
            self._controllers[name].set_run(run)
        for name in previous_controllers.keys() - runs.keys():
            previous_controllers[name].delete_task_runners()


def _choose_step_count(workloads: Collection[Workload], steps_per_second: float) -> int:
    """Return how many steps each task must take to sustain `steps_per_second`."""
    step_ms = sum(workload.expected_ms or 0.0 for workload in workloads)
    if all(workload.is_expected_fast for workload in workloads) or math.isinf(step_ms):
        return 1
    required_count = math.ceil(steps_per_second * step_ms / STEP_MS_PER_SECOND)
    return min(max(required_count, 1), MAX_STEPS_PER_TASK)


def _build_runs(
    request: RunRequest, previous_runs: dict[str, Run], *, reuse_runs: bool = False
) -> dict[str, Run]:
    runs = build_runs(
        request.scene,
        request.compared_losses,
        previous_runs,
        request.schedule,
        reuse_runs=reuse_runs,
    )
    runs[request.scene.settings.loss].latest_frame.precompute_loss_margins()
    return runs
