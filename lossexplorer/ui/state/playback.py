"""Playback of the document's scene: the timer, the timeline position and the displayed frame."""

from functools import partial
from time import perf_counter

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from lossexplorer.core.optimizers.schedule import StepSchedule
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run, StepSnapshot
from lossexplorer.ui.state.document import Document
from lossexplorer.ui.state.playback_speed import compute_steps_per_second
from lossexplorer.ui.state.run_manager import RunManager, RunRequest
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.view_state import ViewState

FRAMES_PER_SECOND = 60
PLAYBACK_SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 16.0)
TICK_BUDGET_SECONDS = 0.010  # of stepping per tick; any steps still pending are dropped
TICK_INTERVAL_MS = 16
MAX_CATCH_UP_SECONDS = 0.1  # the most elapsed time that one tick makes up for


class Playback(QObject):
    """`is_playing` remains True when a run ends, so that the next edit trains immediately."""

    frame_changed = Signal()
    speed_changed = Signal()

    def __init__(self, document: Document, view_state: ViewState, parent: QObject) -> None:
        super().__init__(parent)
        self.speed = 1.0
        self.frame: Frame
        self.compared_frames: list[Frame] = []  # of every loss in the comparison
        self.timer = QTimer(self, interval=TICK_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self._on_timer_tick)
        self._document = document
        self._view_state = view_state
        self._options = view_state.options
        self.run_manager = RunManager(
            self,
            RunRequest(document.scene, view_state.options.compared_losses, StepSchedule.STANDARD),
            self.advance_steps,
        )
        self._seek_index: int | None = None  # the displayed snapshot; None for the latest
        self._seek_frames: AsyncValue[dict[str, Frame]] = AsyncValue(self)  # by loss name
        self._pending_steps = 0.0
        self._last_tick_time = 0.0
        self._steps_per_second = 0.0  # nonzero only while the timer drives the steps
        self._seek_frames.result_ready.connect(self._publish_frame)
        document.changed.connect(self._on_document_changed)
        document.drag_ended.connect(self._update_timer_and_frame)
        view_state.changed.connect(self._on_options_changed)
        self._update_timer_and_frame()

    @property
    def run(self) -> Run:
        return self.run_manager.runs_by_loss[self.run_manager.displayed_request.scene.settings.loss]

    @property
    def is_playing(self) -> bool:
        return self._view_state.options.is_playing

    @property
    def is_stale(self) -> bool:
        """Whether the displayed frame belongs to a previous scene."""
        return self.run_manager.is_stale

    @property
    def snapshot_index(self) -> int:
        return len(self.run.snapshots) - 1 if self._seek_index is None else self._seek_index

    @property
    def is_at_end(self) -> bool:
        return self._seek_index is None and self.run_manager.is_finished

    @property
    def steps_per_frame(self) -> float:
        """The rate at speed 1. Compared runs step together, at the highest of their rates."""
        active_runs = [run for run in self.run_manager.runs_by_loss.values() if not run.is_finished]
        return max(map(compute_steps_per_second, active_runs or [self.run])) / FRAMES_PER_SECOND

    @property
    def play_button_label(self) -> str:
        if not (self.is_at_end and self.run.scene.is_trainable):
            return "Pause" if self.is_playing else "Play"
        return (
            "Continue"
            if any(run.is_at_step_limit for run in self.run_manager.runs_by_loss.values())
            else "Replay"
        )

    def get_displayed_frame(self, loss: str) -> Frame | None:
        """Return the displayed frame for `loss`, or None unless it is of the current scene."""
        if self.is_stale or self.run_manager.displayed_request.scene is not self._document.scene:
            return None
        frames = self.compared_frames or [self.frame]
        return next((frame for frame in frames if frame.scene.settings.loss == loss), None)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self.speed_changed.emit()

    def extend_step_limit(self) -> None:
        for run in self.run_manager.runs_by_loss.values():
            if run.is_at_step_limit:
                run.extend_step_limit()
        self._update_timer_and_frame()

    def step_forward(self) -> None:
        if not self._view_state.check_tools_allowed({"train"}):
            return
        if self.is_at_end:
            self.extend_step_limit()
        self._view_state.update_options(is_playing=False)
        self._pending_steps = 1.0
        self.advance_steps()

    def step_backward(self) -> None:
        self.seek(max(self.snapshot_index - 1, 0))

    def seek(self, index: int) -> None:
        self._set_seek_index(index)
        self._view_state.update_options(is_playing=False)
        self._update_timer_and_frame()

    def advance_steps(self, steps: float = 0.0, steps_per_second: float = 0.0) -> None:
        """Take the pending steps plus `steps`, then publish the frame."""
        self._pending_steps += steps
        if steps or not self.is_playing:
            self._steps_per_second = steps_per_second
        if not self._document.is_dragging:  # a solution would be stale by the next frame
            self.run_manager.start_solves()
        deadline = perf_counter() + TICK_BUDGET_SECONDS
        while self._pending_steps >= 1 and self._take_step():
            self._pending_steps = self._pending_steps - 1 if perf_counter() < deadline else 0.0
        self._pending_steps = min(self._pending_steps, 0.0 if self.is_at_end else 1.0)
        self._update_timer_and_frame()

    def skip_to_end(self) -> None:
        """Finish every run without recording its intermediate steps."""
        for run in self.run_manager.runs_by_loss.values():
            if not run.is_finished:
                run.run_to_completion()
        self._update_timer_and_frame()

    def _on_timer_tick(self) -> None:
        now = perf_counter()
        elapsed_seconds = min(now - self._last_tick_time, MAX_CATCH_UP_SECONDS)
        self._last_tick_time = now
        # Round to whole frames, so that timer jitter does not make the step count uneven.
        frame_count = max(1, round(elapsed_seconds * FRAMES_PER_SECOND))
        try:
            steps_per_frame = self.steps_per_frame * self.speed if self.is_playing else 0.0
            self.advance_steps(frame_count * steps_per_frame, steps_per_frame * FRAMES_PER_SECOND)
        except Exception:
            self.timer.stop()  # until the next change, which may resolve the error
            raise

    def _take_step(self) -> bool:
        if self._seek_index is None:
            return self.run_manager.start_steps(self._steps_per_second)
        self._set_seek_index(self._seek_index + 1)
        return True

    def _set_seek_index(self, index: int) -> None:
        is_in_history = index < len(self.run.snapshots) - 1 and not self.is_stale
        self._seek_index = index if is_in_history else None
        if not is_in_history:
            self._seek_frames.clear()

    def _on_options_changed(self) -> None:
        previous_options = self._options
        self._options = self._view_state.options
        if previous_options.compared_losses != self._options.compared_losses:
            self._on_document_changed()
        if previous_options.is_playing != self.is_playing:
            self._pending_steps = 0.0
            self._update_timer_and_frame()

    def _on_document_changed(self) -> None:
        for name, frame in (self._seek_frames.result or {}).items():
            self.run_manager.runs_by_loss[name].rewind_to_frame(frame)
        self._set_seek_index(len(self.run.snapshots))
        is_tracking = self.is_playing and self._document.is_dragging
        schedule = StepSchedule.TRACKING if is_tracking else StepSchedule.STANDARD
        self.run_manager.request_runs(
            RunRequest(self._document.scene, self._options.compared_losses, schedule)
        )
        self._update_timer_and_frame()

    def _update_timer_and_frame(self) -> None:
        manager = self.run_manager
        seek_index = self._seek_index
        can_step = self.is_playing and (seek_index is not None or manager.can_step)
        if not (can_step or (manager.needs_solve and not self._document.is_dragging)):
            self.timer.stop()
        elif not self.timer.isActive():
            self._last_tick_time = perf_counter()
            self.timer.start()
        if seek_index is not None:
            step = self.run.snapshots[seek_index].state.step
            snapshots = {
                run: run.snapshots[run.find_snapshot_index(step)]
                for run in manager.runs_by_loss.values()
            }
            self._seek_frames.request(
                step,
                partial(_build_snapshot_frames, snapshots, self.run),
                Workload.from_scene(("seek", len(snapshots)), self.run.scene),
            )
        self._publish_frame()

    def _publish_frame(self) -> None:
        scene, compared_losses, _ = self.run_manager.displayed_request
        frames = self._seek_frames.result or {
            name: run.latest_frame for name, run in self.run_manager.runs_by_loss.items()
        }
        selected_loss = scene.settings.loss
        self.frame = frames[selected_loss]
        self.compared_frames = [
            frame
            for name, frame in frames.items()
            if compared_losses and name in (selected_loss, *compared_losses)
        ]
        self.frame_changed.emit()


def _build_snapshot_frames(
    snapshots: dict[Run, StepSnapshot], selected_run: Run
) -> dict[str, Frame]:
    frames = {
        run.scene.settings.loss: run.restore_frame(snapshot) for run, snapshot in snapshots.items()
    }
    frames[selected_run.scene.settings.loss].precompute_loss_margins()
    return frames
