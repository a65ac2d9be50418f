"""The three cards that contain the views, and the splitter that arranges them."""

from functools import partial
from typing import override

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QEnterEvent, QInputDevice, QPainter, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QSplitter, QStackedWidget, QToolButton, QWidget

from lossexplorer.experiment.view_options import CARD_NAMES, ViewOptions
from lossexplorer.ui.plotting.plot import FOOTER_HEIGHT_PX, ThemedPlot
from lossexplorer.ui.shell.tab_bar import ViewTabBar
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views import TAB_VIEWS, VIEWS
from lossexplorer.ui.views.base import PanelWithControls, ToggleSpec, ViewSpec
from lossexplorer.ui.views.gesture_filter import GestureEventFilter
from lossexplorer.ui.widgets.controls import STRETCH, PaintedButton, make_row, make_small_button
from lossexplorer.ui.widgets.drawing import get_pen
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import build_scaled_stylesheet, compute_fit_scale, get_theme

CARD_SPACING_PX = 12
LARGE_CARD_MAGNIFICATION = 1.375
# Width over height. Enforced only in a lesson or in presenter mode.
MIN_CANVAS_ASPECT_RATIO = 2 / 3
DEFAULT_VIEW_NAMES = ("data", "margins", "training")
TAB_BAR_HEIGHT_PX = 34
# `QSplitter.setSizes` takes integers, and rescales them to the available size.
SPLITTER_RESOLUTION = 10_000
TRANSPARENT_BUTTONS_STYLESHEET = "#small:!checked:!focus { color: transparent; }"


class CardButton(PaintedButton):
    """A button whose icon is a list of (x, y, width, height) rectangles in a 14 × 10 px area."""

    def __init__(
        self, text: str, tooltip: str, icon_rects: list[tuple[int, int, int, int]]
    ) -> None:
        super().__init__(text, tooltip)
        self._icon_rects = icon_rects
        self.is_icon_hidden = False

    @override
    def draw_content(self, painter: QPainter) -> None:
        if self.is_icon_hidden and not (self.isChecked() or self.hasFocus()):
            return
        painter.scale(self.height() / FOOTER_HEIGHT_PX, self.height() / FOOTER_HEIGHT_PX)
        painter.setPen(
            get_pen(get_theme().accent if self.isChecked() else get_theme().muted_text, 1.1)
        )
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for rect in self._icon_rects:
            painter.drawRoundedRect(QRectF(*rect).translated(4.5, 5.5), 1, 1)


class ViewCard(QFrame):
    """A card that displays one view, or the tabbed views, above a footer of controls."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__()
        set_properties(self, objectName="card")
        self._workspace = workspace
        self._name = name
        self._magnification = 1.0
        self._has_touchscreen = False
        self.views: dict[str, QWidget] = {}
        self._controls_by_view: dict[str, list[tuple[QWidget, ToggleSpec | None]]] = {}
        self._stack = QStackedWidget()
        self._left_layout = make_row(spacing=2)
        self._right_layout = make_row(spacing=2)
        swap_tooltip = "Swap this view with the main view (G)"
        self._swap_button = CardButton(
            "Swap", swap_tooltip, [(0, 0, 8, 10), (10, 0, 4, 4), (10, 6, 4, 4)]
        )
        self._maximize_button = CardButton(
            "Fill", "Fill the window with this view (Z)", [(0, 0, 14, 10)]
        )
        self._swap_button.clicked.connect(
            lambda: workspace.view_state.set_options(workspace.options.with_primary_toggled(name))
        )
        self._maximize_button.clicked.connect(
            lambda: workspace.view_state.set_options(workspace.options.with_maximized_toggled(name))
        )
        self._footer = QWidget()
        footer_items = (
            self._left_layout,
            STRETCH,
            self._right_layout,
            self._swap_button,
            self._maximize_button,
        )
        self._footer.setLayout(make_row(*footer_items, margins=(4, 0, 3, 0), spacing=2))
        self.tab_bar = ViewTabBar(workspace) if name == "tabs" else None
        layout = QGridLayout(self)
        layout.setContentsMargins(3, 3, 3, 3)
        layout.setSpacing(0)
        if self.tab_bar:
            layout.addWidget(self.tab_bar, 0, 0)
        layout.addWidget(self._stack, 1, 0)
        layout.addWidget(self._footer, 1, 0, Qt.AlignmentFlag.AlignBottom)
        workspace.view_state.changed.connect(self._update_current_view)
        workspace.document.changed.connect(self._update_footer_controls)
        self._apply_magnification(1.0)
        self._update_current_view()

    @property
    def view_spec(self) -> ViewSpec:
        if self._name != "tabs":
            return VIEWS[self._name]
        view_spec = TAB_VIEWS.get(self._workspace.options.active_tab)
        return (
            view_spec
            if view_spec and view_spec.is_available(self._workspace)
            else TAB_VIEWS["training"]
        )

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(300, 150 if self.tab_bar else 130)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_current_view()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._detect_touchscreen()

    @override
    def enterEvent(self, event: QEnterEvent) -> None:
        self._detect_touchscreen()

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._update_button_auto_hide()

    def _detect_touchscreen(self) -> None:
        self._has_touchscreen = any(
            device.type() == device.DeviceType.TouchScreen for device in QInputDevice.devices()
        )
        self._update_button_auto_hide()

    def _update_button_auto_hide(self) -> None:
        """Hide the buttons of a default view unless it is hovered or there is a touchscreen."""
        should_hide = self.view_spec.name in DEFAULT_VIEW_NAMES and not (
            self.underMouse() or self._has_touchscreen
        )
        # Wait until visible: if the footer is styled before the application is, its menus keep
        # the system font.
        if should_hide != self._swap_button.is_icon_hidden and self.isVisible():
            self._swap_button.is_icon_hidden = should_hide
            self._maximize_button.is_icon_hidden = should_hide
            self._footer.setStyleSheet(TRANSPARENT_BUTTONS_STYLESHEET if should_hide else "")
            self._footer.update()

    def _update_current_view(self) -> None:
        view_spec = self.view_spec
        view_state = self._workspace.view_state
        is_new = view_spec.name not in self.views
        if is_new:  # Views are created on first display.
            self._create_view(view_spec)
        self._stack.setCurrentWidget(self.views[view_spec.name])
        self._swap_button.setChecked(False)
        self._maximize_button.setChecked(view_state.options.is_maximized(self._name))
        is_enlarged = self._name != "data" and view_state.options.is_large(self._name)
        requested_scale = max(
            view_state.magnification, LARGE_CARD_MAGNIFICATION if is_enlarged else 1.0
        )
        tab_bar_height = TAB_BAR_HEIGHT_PX if self.tab_bar else 0
        minimum_size = QSize(*view_spec.minimum_size) + QSize(0, tab_bar_height)
        scale = compute_fit_scale(requested_scale, self.size(), minimum_size)
        if scale != self._magnification or is_new:
            self._apply_magnification(scale)
        self._update_footer_controls()
        self._update_button_auto_hide()

    def _create_view(self, view_spec: ViewSpec) -> None:
        workspace = self._workspace
        view = view_spec.create_widget(workspace, False)
        self.views[view_spec.name] = view
        self._stack.addWidget(view)
        if isinstance(view, ThemedPlot) and view.is_zoomable:
            GestureEventFilter(view)
        view_controls = (
            view.controls
            if isinstance(view, PanelWithControls)
            else view_spec.create_controls(workspace)
        )
        controls: list[tuple[QWidget, ToggleSpec | None]] = [
            (control, None) for control in view_controls
        ]
        for toggle in view_spec.toggles:
            shortcut_suffix = f" ({toggle.shortcut})" if toggle.shortcut else ""
            tooltip = toggle.tooltip + shortcut_suffix
            button = make_small_button(
                toggle.button_text, tooltip, partial(toggle.toggle_option, workspace)
            )
            controls.append((set_properties(button, checkable=True), toggle))
        for control, control_toggle in controls:
            layout = self._right_layout if control_toggle else self._left_layout
            layout.addWidget(control)
        self._controls_by_view[view_spec.name] = controls

    def _update_footer_controls(self) -> None:
        workspace = self._workspace
        current_name = self.view_spec.name
        for name, controls in self._controls_by_view.items():
            for control, toggle in controls:
                control.setVisible(
                    name == current_name and (not toggle or toggle.has_button(workspace))
                )
                if toggle and isinstance(control, QToolButton):
                    control.setChecked(toggle.is_checked(workspace.options))
        if isinstance(view := self.views.get(current_name), ThemedPlot):
            left_width = self._left_layout.sizeHint().width()
            right_width = self._right_layout.sizeHint().width()
            view.set_footer_button_widths(
                left_width + 6, right_width + 2 * self._swap_button.width() + 10
            )

    def _apply_magnification(self, scale: float) -> None:
        self._magnification = scale
        footer_height = round(FOOTER_HEIGHT_PX * scale)
        self.setStyleSheet(build_scaled_stylesheet(scale))
        self._footer.setFixedHeight(footer_height)
        for button in (self._swap_button, self._maximize_button):
            button.setFixedSize(footer_height + 1, footer_height)
        for child in self.findChildren(QWidget):
            if hasattr(type(child), "set_magnification"):
                child.set_magnification(scale)  # type: ignore[attr-defined]


class CardSplitter(QSplitter):
    """The primary card beside the two secondary cards. Only user input rearranges them."""

    rearranged = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(
            Qt.Orientation.Horizontal, handleWidth=CARD_SPACING_PX, childrenCollapsible=False
        )
        self._view_state = workspace.view_state
        self.cards = {name: ViewCard(workspace, name) for name in CARD_NAMES}
        self._secondary_splitter = QSplitter(
            Qt.Orientation.Vertical, handleWidth=CARD_SPACING_PX, childrenCollapsible=False
        )
        self.addWidget(self._secondary_splitter)
        self._layout_key: object = None
        for splitter in (self, self._secondary_splitter):
            splitter.splitterMoved.connect(self._on_splitter_moved)
        workspace.view_state.changed.connect(self._arrange_cards)
        self._arrange_cards()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._apply_split_fractions()

    def _arrange_cards(self) -> None:
        view_state = self._view_state
        options = self._view_state.options
        layout_key = (
            options.primary_card,
            options.hidden_cards,
            options.split_fractions,
            view_state.is_in_lesson or view_state.is_presenter_mode,
        )
        if layout_key == self._layout_key:
            return
        self._layout_key = layout_key
        primary_card, *secondary_cards = (self.cards[name] for name in options.card_order)
        self.insertWidget(0, primary_card)
        for index, card in enumerate(secondary_cards):
            self._secondary_splitter.insertWidget(index, card)
        for name, card in self.cards.items():
            card.setVisible(name not in options.hidden_cards)
        self._secondary_splitter.setVisible(not all(card.isHidden() for card in secondary_cards))
        self._apply_split_fractions()
        self.rearranged.emit()

    def _compute_split_fractions(self) -> tuple[float, float]:
        """Return the (x, y) split fractions of the view options, limited for an audience.

        In a lesson or in presenter mode, x is clamped so that the canvas keeps
        `MIN_CANVAS_ASPECT_RATIO`, but gets no more than the default fraction for that purpose.
        """
        view_state = self._view_state
        options = self._view_state.options
        x_fraction, y_fraction = options.split_fractions
        if view_state.is_in_lesson or view_state.is_presenter_mode:
            available_width = max(self.width() - CARD_SPACING_PX, 1)
            min_canvas_fraction = MIN_CANVAS_ASPECT_RATIO * self.height() / available_width
            min_canvas_fraction = min(min_canvas_fraction, ViewOptions.split_fractions[0])
            if options.primary_card == "data":
                x_fraction = max(x_fraction, min_canvas_fraction)
            elif options.hidden_cards and "data" not in options.hidden_cards:
                x_fraction = min(x_fraction, 1 - min_canvas_fraction)
        return x_fraction, y_fraction

    def _apply_split_fractions(self) -> None:
        for splitter, fraction in zip(
            (self, self._secondary_splitter), self._compute_split_fractions(), strict=True
        ):
            splitter.setSizes(
                [round(SPLITTER_RESOLUTION * fraction), round(SPLITTER_RESOLUTION * (1 - fraction))]
            )

    def _on_splitter_moved(self) -> None:
        sizes_and_fractions = zip(
            (self.sizes(), self._secondary_splitter.sizes()),
            self._view_state.options.split_fractions,
            strict=True,
        )
        # A hidden pane has size 0, so its splitter keeps the previous fraction.
        fractions = tuple(
            round(first_size / (first_size + second_size), 3)
            if first_size and second_size
            else previous_fraction
            for (first_size, second_size), previous_fraction in sizes_and_fractions
        )
        self._view_state.update_options(split_fractions=fractions)
