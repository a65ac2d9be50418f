"""Touch, stylus and trackpad input for zoomable plots."""

from typing import override

from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, Qt
from PySide6.QtGui import (
    QInputDevice,
    QMouseEvent,
    QNativeGestureEvent,
    QPointerEvent,
    QTabletEvent,
    QTouchEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication

from lossexplorer.ui.plotting.plot import ThemedPlot

EventType = QEvent.Type
MouseButton = Qt.MouseButton
DeviceType = QInputDevice.DeviceType
_TABLET_TO_MOUSE_EVENT_TYPE = frozendict(
    {
        EventType.TabletPress: EventType.MouseButtonPress,
        EventType.TabletMove: EventType.MouseMove,
        EventType.TabletRelease: EventType.MouseButtonRelease,
    }
)
MIN_PINCH_DISTANCE_PX = 10  # bounds the zoom ratio when two touch points nearly coincide
MIN_SCALE_FACTOR = 0.1  # per zoom event


class GestureEventFilter(QObject):
    """Translates a stylus or single touch to mouse events, and two touches to pan and zoom."""

    def __init__(self, plot: ThemedPlot) -> None:
        super().__init__(plot)
        self._plot = plot
        self._touch_positions: list[QPointF] = []
        # The press of a single touch is deferred, because a second touch may follow.
        self._is_press_pending = False
        self._is_pressed = False
        plot.viewport().setAttribute(Qt.WidgetAttribute.WA_AcceptTouchEvents)
        plot.viewport().installEventFilter(self)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QPointerEvent):
            return False
        if isinstance(event, QTouchEvent) and event.deviceType() == DeviceType.TouchScreen:
            self._handle_touch_event(event)
        elif isinstance(event, QTabletEvent) and event.type() in _TABLET_TO_MOUSE_EVENT_TYPE:
            event_type = _TABLET_TO_MOUSE_EVENT_TYPE[event.type()]
            position = event.position()
            self._send_mouse_event(event, event_type, position, event.button(), event.buttons())
        elif isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self._zoom_plot(1 + event.value(), event.position())
        elif isinstance(event, QWheelEvent) and _is_trackpad_scroll(event):
            pixel_delta = QPointF(event.pixelDelta())
            self._pan_plot(QPointF(event.angleDelta()) / 4 if pixel_delta.isNull() else pixel_delta)
        else:
            return False
        event.accept()
        return True

    def _handle_touch_event(self, event: QTouchEvent) -> None:
        previous_positions = self._touch_positions
        positions = [point.position() for point in event.points()]
        has_ended = event.type() in (EventType.TouchEnd, EventType.TouchCancel)
        self._touch_positions = [] if has_ended else positions
        if event.type() == EventType.TouchBegin:
            self._is_press_pending = True
            previous_positions = []
        if len(positions) == 1 and (self._is_press_pending or self._is_pressed):
            press_position = event.point(0).pressPosition()
            has_moved = (
                positions[0] - press_position
            ).manhattanLength() >= QApplication.startDragDistance()
            if self._is_press_pending and (has_moved or event.type() == EventType.TouchEnd):
                self._is_press_pending = False
                self._is_pressed = True
                self._send_mouse_event(
                    event,
                    EventType.MouseButtonPress,
                    press_position,
                    MouseButton.LeftButton,
                    MouseButton.LeftButton,
                )
            if self._is_pressed:
                self._send_mouse_event(
                    event,
                    EventType.MouseMove,
                    positions[0],
                    MouseButton.NoButton,
                    MouseButton.LeftButton,
                )
        if self._is_pressed and (has_ended or len(positions) > 1):
            self._is_pressed = False
            last_position = (positions or previous_positions)[0]
            self._send_mouse_event(
                event,
                EventType.MouseButtonRelease,
                last_position,
                MouseButton.LeftButton,
                MouseButton.NoButton,
            )
        self._is_press_pending &= len(positions) == 1
        if len(positions) == len(previous_positions) == 2:
            previous_segment = QLineF(*previous_positions)
            segment = QLineF(*positions)
            self._pan_plot(segment.center() - previous_segment.center())
            scale_factor = max(segment.length(), MIN_PINCH_DISTANCE_PX) / max(
                previous_segment.length(), MIN_PINCH_DISTANCE_PX
            )
            self._zoom_plot(scale_factor, segment.center())

    def _send_mouse_event(
        self,
        event: QPointerEvent,
        event_type: EventType,
        position: QPointF,
        button: MouseButton,
        held_buttons: MouseButton,
    ) -> None:
        viewport = self._plot.viewport()
        modifiers = event.modifiers()
        device = event.pointingDevice()
        mouse_event = QMouseEvent(
            event_type,
            position,
            viewport.mapToGlobal(position),
            button,
            held_buttons,
            modifiers,
            device,
        )
        QApplication.sendEvent(viewport, mouse_event)

    def _pan_plot(self, pixel_delta: QPointF) -> None:
        self._plot.pan_view(pixel_delta / self._plot.magnification)

    def _zoom_plot(self, scale_factor: float, center: QPointF) -> None:
        plot = self._plot
        anchor = plot.view_transform.clamp_position(center / plot.magnification)
        plot.zoom_view(1 / max(scale_factor, MIN_SCALE_FACTOR), anchor)


def _is_trackpad_scroll(event: QWheelEvent) -> bool:
    """Return whether `event` should pan. Windows reports a pinch as Ctrl+wheel, which zooms."""
    is_trackpad = (
        event.deviceType() == DeviceType.TouchPad or event.phase() != Qt.ScrollPhase.NoScrollPhase
    )
    return is_trackpad and not event.modifiers() & Qt.KeyboardModifier.ControlModifier
