"""The bottom bar: playback controls, the timeline and the status message."""

from functools import lru_cache, partial
from typing import override

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QEnterEvent,
    QFontMetrics,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QFrame, QLabel, QSlider, QToolButton, QWidget

from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.analysis.learning_rate_search import find_stable_learning_rate
from lossexplorer.lessons.lesson import Step
from lossexplorer.text.formatting import extract_first_sentence, format_number
from lossexplorer.text.glossary import describe_method
from lossexplorer.text.status_message import format_status_message
from lossexplorer.ui.lessons.player import LessonPlayer
from lossexplorer.ui.shell.actions import WindowActions
from lossexplorer.ui.state.document import Document
from lossexplorer.ui.state.playback import PLAYBACK_SPEEDS, Playback
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import (
    format_tooltip,
    make_action_button,
    make_column,
    make_row,
)
from lossexplorer.ui.widgets.drawing import (
    draw_ring,
    draw_text,
    get_pen,
    measure_text_width,
    replace_digits_with_zero,
)
from lossexplorer.ui.widgets.elision import find_fitting_length, truncate_text
from lossexplorer.ui.widgets.inputs import ComboBox
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import (
    LARGE_FONT_PX,
    NORMAL_FONT_PX,
    build_scaled_stylesheet,
    get_font,
    get_theme,
)

STEP_COUNTER_WIDTH_PX = 96
PLAY_BUTTON_WIDTH_PX = 88
OPAQUE_PAINT_ATTRIBUTE = Qt.WidgetAttribute.WA_OpaquePaintEvent
# In a window narrower than this many font sizes, the status message gets two lines.
MIN_SINGLE_LINE_WIDTH_EM = 89
# The tabs that display the steps of training.
TRAINING_TAB_NAMES = frozenset({"training", "step", "landscape"})


class TimelineSlider(QSlider):
    """A custom-painted slider with a step counter. A styled slider paints slower than a plot."""

    magnification = 1.0

    def __init__(self, playback: Playback) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        set_properties(self, objectName="timeline", accessibleName="Step")
        self.setToolTip("Drag to review the steps of training")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._playback = playback
        self.valueChanged.connect(playback.seek)
        playback.frame_changed.connect(self._on_frame_changed)
        self._on_frame_changed()

    def _on_frame_changed(self) -> None:
        self.blockSignals(True)
        self.setMaximum(len(self._playback.run.snapshots) - 1)
        self.setValue(self._playback.snapshot_index)
        self.blockSignals(False)
        self.update()

    def _get_track_rect(self) -> QRectF:
        width = self.width() / self.magnification
        height = self.height() / self.magnification
        return QRectF(10, height // 2 - 2, width - STEP_COUNTER_WIDTH_PX - 10, 4)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        # Set on every paint, because Qt clears the attribute whenever it styles a slider.
        self.setAttribute(OPAQUE_PAINT_ATTRIBUTE)
        theme = get_theme()
        track = self._get_track_rect()
        left = track.left()
        top = track.top()
        track_length = track.width()
        filled_length = track_length * self.value() / max(self.maximum(), 1)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.card)
            painter.scale(self.magnification, self.magnification)
            painter.fillRect(track, theme.border)
            painter.fillRect(QRectF(left, top, filled_length, 4), theme.accent)
            handle_color = theme.accent if self.hasFocus() else theme.card
            draw_ring(
                painter, QPointF(left + filled_length, top + 2), 7, theme.accent, 2, handle_color
            )
            text = f"step {self._playback.frame.state.step:,}"
            draw_text(
                painter,
                text,
                left + track_length + 18,
                top + 2,
                theme.text,
                font_size=NORMAL_FONT_PX,
            )

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            track = self._get_track_rect()
            fraction = (event.position().x() / self.magnification - track.left()) / track.width()
            self._playback.seek(max(0, round(fraction * self.maximum())))


class StatusLabel(QLabel):
    """An opaque label, so that a new message does not repaint the widgets behind it."""

    magnification = 1.0

    def __init__(self, parent: QWidget, playback: Playback) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText)
        self._playback = playback
        set_properties(self, objectName="statusLine")
        self.setAccessibleDescription("The state of training")
        self.setAttribute(OPAQUE_PAINT_ATTRIBUTE)

    def set_message(self, text: str) -> None:
        self.setText(text)
        if self.underMouse():
            self._update_tooltip()

    @override
    def enterEvent(self, event: QEnterEvent) -> None:
        self._update_tooltip()

    def _update_tooltip(self) -> None:
        method_description = describe_method(self._playback.frame.scene.algorithm)
        self.setToolTip(f"{format_tooltip(self.text())}<p>{format_tooltip(method_description)}</p>")

    def get_visible_text(self) -> str:
        text = self.text()
        size = self.size() / self.magnification
        return truncate_text(
            text,
            _compute_visible_length(replace_digits_with_zero(text), size.width(), size.height()),
        )

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), get_theme().card)
            painter.scale(self.magnification, self.magnification)
            rect = QRectF(
                0, 0, self.width() / self.magnification, self.height() / self.magnification
            )
            # Drawn in two parts, because `details` rarely changes and can be cached.
            summary, separator, details = self.text().partition(". ")
            summary_width = measure_text_width(summary + separator, LARGE_FONT_PX)
            if summary_width + measure_text_width(details, LARGE_FONT_PX) <= rect.width():
                y = rect.height() / 2
                text_color = get_theme().text
                draw_text(painter, summary + separator, 0, y, text_color, font_size=LARGE_FONT_PX)
                draw_text(
                    painter,
                    details,
                    summary_width,
                    y,
                    text_color,
                    font_size=LARGE_FONT_PX,
                    cached_background=get_theme().card,
                )
            else:
                painter.setFont(get_font(LARGE_FONT_PX))
                painter.setPen(get_pen(get_theme().text))
                painter.drawText(rect, Qt.TextFlag.TextWordWrap, self.get_visible_text())


@lru_cache(maxsize=16)
def _compute_visible_length(text: str, width: int, height: int) -> int:
    """Return how many characters of the wrapped `text` fit in `width` × `height` pixels."""
    metrics = QFontMetrics(get_font(LARGE_FONT_PX))
    wrap_flag = Qt.TextFlag.TextWordWrap
    width -= 4  # Each digit of `text` is replaced by 0, and a 4 is slightly wider than a 0.
    return find_fitting_length(
        text,
        lambda candidate: (
            metrics.boundingRect(0, 0, width, 0, wrap_flag, candidate).height() <= height
        ),
    )


class StatusContainer(QWidget):
    """Keeps the label outside any layout, so that a new message never triggers a relayout."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.status_label = StatusLabel(self, workspace.playback)
        self._playback = workspace.playback
        self._view_state = workspace.view_state
        self._message: AsyncValue[str] = AsyncValue(self)
        self._message.result_ready.connect(self._show_message)
        self._view_state.changed.connect(self._show_message)
        self._view_state.changed.connect(self._on_frame_changed)
        self._playback.frame_changed.connect(self._on_frame_changed)
        self._on_frame_changed()

    def _show_message(self) -> None:
        if message := self._message.result:
            self.status_label.set_message(
                extract_first_sentence(message) if self._view_state.are_readouts_hidden else message
            )

    def _on_frame_changed(self) -> None:
        playback = self._playback
        if playback.is_stale:
            self._message.clear()
            self.status_label.set_message(
                "Preparing to train. With this many points, that takes a moment."
            )
        else:
            frame = playback.frame
            reference_solution = playback.run.reference_solution
            is_playing = playback.is_playing
            threshold = self._view_state.options.threshold
            format_message = partial(
                format_status_message, frame, reference_solution, is_playing, threshold
            )
            request_key = frame, reference_solution is None, is_playing, bool(threshold)
            self._message.request(
                request_key,
                format_message,
                Workload.from_scene(("status message", frame.state.status), frame.scene),
            )

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.update_height()

    def update_height(self) -> None:
        scale = self.status_label.magnification
        metrics = QFontMetrics(get_font(LARGE_FONT_PX))
        min_single_line_width = MIN_SINGLE_LINE_WIDTH_EM * LARGE_FONT_PX * scale
        line_count = 1 if self.window().width() >= min_single_line_width else 2
        self.setFixedHeight(round((line_count * metrics.height() + 4) * scale))
        self.status_label.resize(self.size())


class LowerLearningRateButton(QToolButton):
    """Visible after a run diverges. Restarts training with a stable learning rate."""

    def __init__(self, document: Document, playback: Playback) -> None:
        super().__init__()
        set_properties(
            self,
            objectName="offer",
            toolTip="Restart with a learning rate that was stable in a trial run",
        )
        self.hide()
        self._playback = playback
        self._suggested_rate: AsyncValue[float] = AsyncValue(self)
        self._suggested_rate.result_ready.connect(self._show_suggested_rate)
        self.clicked.connect(
            lambda: document.update_settings(
                "change of learning rate", rate=self._suggested_rate.result
            )
        )
        playback.frame_changed.connect(self._on_frame_changed)

    def _on_frame_changed(self) -> None:
        playback = self._playback
        frame = self._playback.frame
        if frame.state.status == SolverStatus.DIVERGED and not playback.is_stale:
            self._suggested_rate.request(
                frame.scene,
                partial(find_stable_learning_rate, frame.scene),
                Workload.from_scene("learning rate search", frame.scene).as_unpredictable(),
            )
        elif self._suggested_rate.result or self._suggested_rate.is_stale:
            self._suggested_rate.clear_and_notify()

    def _show_suggested_rate(self) -> None:
        if rate := self._suggested_rate.result:
            self.setText(f"Try learning rate {format_number(rate)}")
        self.setVisible(bool(rate))


class PlaybackBar(QFrame):
    def __init__(self, workspace: Workspace, actions: WindowActions, player: LessonPlayer) -> None:
        super().__init__()
        document = workspace.document
        playback = workspace.playback
        self._view_state = workspace.view_state
        self._view_state.changed.connect(self._update_magnification)
        set_properties(self, objectName="bottomBar")
        play_button = make_action_button(actions.play_pause, "primary")
        play_button.setMinimumWidth(PLAY_BUTTON_WIDTH_PX)
        speed_options = [
            (speed, f"speed {speed:g}×", f"{speed:g} times the normal speed")
            for speed in PLAYBACK_SPEEDS
        ]
        speed_combo = ComboBox("How fast training plays", speed_options)
        speed_combo.setObjectName("speed")
        speed_combo.setMinimumContentsLength(8)
        speed_combo.set_value(playback.speed)
        speed_combo.value_edited.connect(playback.set_speed)
        playback.speed_changed.connect(lambda: speed_combo.set_value(playback.speed))
        controls_layout = make_row(
            make_action_button(actions.restart),
            play_button,
            make_action_button(actions.step_forward),
            make_action_button(actions.hold_boundary),
            spacing=8,
        )
        self._timeline = TimelineSlider(playback)
        self._status_container = StatusContainer(workspace)
        self._play_button = play_button
        controls_layout.addWidget(self._timeline, 1)
        controls_layout.addWidget(speed_combo)
        status_layout = make_row(
            self._status_container,
            LowerLearningRateButton(document, playback),
            margins=(8, 0, 0, 0),
        )
        status_layout.setStretch(0, 1)
        self._controls = set_properties(QWidget(), objectName="playbackControls")
        self._controls.setLayout(controls_layout)
        # The hidden controls keep their height, so that the plots do not move when they return.
        size_policy = self._controls.sizePolicy()
        size_policy.setRetainSizeWhenHidden(True)
        self._controls.setSizePolicy(size_policy)
        self.setLayout(
            make_column(self._controls, status_layout, margins=(14, 9, 12, 8), spacing=8)
        )
        self._player = player
        self._lesson_step: Step | None = None
        player.changed.connect(self._on_lesson_changed)
        self._view_state.changed.connect(self._show_controls_if_usable)
        actions.step_forward.triggered.connect(self._controls.show)

    def _on_lesson_changed(self) -> None:
        """Hide the controls only when a step opens, so that Pause does not hide its own button."""
        if self._player.current_step is not self._lesson_step:
            self._lesson_step = self._player.current_step
            self._controls.setVisible(self._are_controls_usable())

    def _show_controls_if_usable(self) -> None:
        if self._controls.isHidden() and self._are_controls_usable():
            self._controls.show()

    def _are_controls_usable(self) -> bool:
        step = self._player.current_step
        options = self._view_state.options
        is_bundled_step = self._player.is_bundled_lesson and self._player.has_step_dataset
        # In a user's own lesson, the author may have intended any control.
        if step is None or not is_bundled_step:
            return True
        if step.task and not self._view_state.is_tool_allowed("train"):
            return False
        if options.is_playing:
            return True
        if step.task:
            return "train" in step.task.allowed_tools
        has_training_view = (
            "tabs" not in options.hidden_cards and options.active_tab in TRAINING_TAB_NAMES
        )
        return step.trains_on_reveal or has_training_view

    def _update_magnification(self) -> None:
        scale = self._view_state.magnification
        if scale != self._timeline.magnification:
            self._timeline.magnification = scale
            self._status_container.status_label.magnification = scale
            self.setStyleSheet(build_scaled_stylesheet(scale))
            self._timeline.setMinimumHeight(round(22 * scale))
            self._play_button.setMinimumWidth(round(PLAY_BUTTON_WIDTH_PX * scale))
            self._status_container.update_height()
