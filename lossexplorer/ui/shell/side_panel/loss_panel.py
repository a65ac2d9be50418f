"""The loss panel: the list of losses, the selected loss's details, and collapsible settings."""

from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QRectF, QSize, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QWidget

from lossexplorer.core.losses import CLASSIC_LOSSES, LOSSES, MarginLoss, find_loss
from lossexplorer.experiment.settings import SETTING_SPECS, get_unsupported_loss_reason
from lossexplorer.ui.plotting.loss_curves import sample_loss_curve
from lossexplorer.ui.plotting.view_transform import ViewRange, ViewTransform
from lossexplorer.ui.shell.side_panel.data_settings import DataSettingsForm
from lossexplorer.ui.shell.side_panel.formula_editor import FormulaEditor
from lossexplorer.ui.shell.side_panel.training_settings import (
    SettingsSectionForm,
    TrainingSettingsForm,
)
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    DisclosureButton,
    PaintedButton,
    format_tooltip,
    make_column,
    make_label,
    make_separator,
)
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_polylines,
    draw_rounded_rect,
    draw_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.formula import FormulaWidget
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.scroll_areas import make_vertical_scroll_area
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, get_theme

LOSS_PANEL_WIDTH_PX = 218
DEFAULT_FORMULA = "(1 - sigmoid(m))^2"
BADGE_HEIGHT_PX = 22
BADGE_ROW_PITCH_PX = 26
SCROLL_DELAY_MS = 60
PROPERTIES_TOOLTIP = (
    "<b>Convex:</b> no chord passes below the curve, so every local minimum is global.<br>"
    "<b>Strictly convex:</b> it also has no straight segment.<br>"
    "<b>Smooth:</b> it is differentiable everywhere.<br>"
    "<b>Non-differentiable:</b> it has no derivative at that margin."
)


class LossButton(PaintedButton):
    def __init__(self, loss: MarginLoss) -> None:
        super().__init__(loss.title, loss.description)
        self.loss = loss
        self.setFixedHeight(33)

    def set_disabled_reason(self, reason: str | None) -> None:
        """Disable the button with `reason` as its tooltip, or enable it if `reason` is None."""
        if self.isEnabled() != (reason is None):
            self.setEnabled(reason is None)
            self.setToolTip(format_tooltip(reason or self.loss.description))

    @override
    def get_checked_color(self) -> QColor:
        return get_theme().blend(
            get_theme().get_loss_color(self.loss), 0.2 if get_theme().is_dark else 0.11
        )

    @override
    def draw_content(self, painter: QPainter) -> None:
        painter.setOpacity(1.0 if self.isEnabled() else 0.35)
        draw_text(
            painter,
            self.text(),
            60,
            16.5,
            get_theme().text,
            font_size=NORMAL_FONT_PX,
            bold=self.isChecked(),
        )
        transform = ViewTransform(ViewRange(-1.6, 2.8, 0, 2.2), QRectF(10, 6, 38, 20))
        painter.setClipRect(transform.pixel_rect.adjusted(-2, -1, 2, 2))
        margins, loss_values = sample_loss_curve(self.loss, transform)
        x_pixels = transform.map_x_to_pixel(margins)
        y_pixels = transform.map_y_to_pixel(loss_values).clip(-1e3, 1e3)
        polyline = np.column_stack([x_pixels, y_pixels])
        draw_polylines(painter, [polyline], get_pen(get_theme().get_loss_color(self.loss), 1.8))


class UserDefinedLossButton(LossButton):
    """The button for the last valid user-defined formula."""

    def __init__(self) -> None:
        super().__init__(LOSSES["sigmoid"])
        self.setText("Your own")
        self.setToolTip("Type a formula in m")
        self.formula = DEFAULT_FORMULA

    @override
    def showEvent(self, event: QShowEvent) -> None:
        # Deferred until shown, so that launch does not import the formula parser.
        self.loss = find_loss(self.formula)


class PropertyBadges(QWidget):
    """Short texts drawn as badges, wrapped into rows of at most `max_width_px`."""

    def __init__(self, max_width_px: int) -> None:
        super().__init__()
        set_properties(self, toolTip=PROPERTIES_TOOLTIP)
        self._max_width_px = max_width_px
        self._badges: list[tuple[str, QRectF]] = []

    def set_texts(self, texts: list[str]) -> None:
        self._badges = []
        x = 0.0
        y = 0
        for text in texts:
            width = measure_text_width(text) + 18
            if x and x + width > self._max_width_px:
                x = 0.0
                y += BADGE_ROW_PITCH_PX
            self._badges.append((text, QRectF(x, y, width, BADGE_HEIGHT_PX)))
            x += width + 5
        self.setAccessibleName(", ".join(texts))
        self.setFixedHeight(y + BADGE_HEIGHT_PX)
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for text, rect in self._badges:
                draw_rounded_rect(painter, rect, get_theme().hover, 11)
                draw_text(painter, text, rect.center().x(), rect.center().y(), align=ALIGN_CENTER)


class LossPanel(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        document = workspace.document
        set_properties(self, objectName="lossPanel")
        self._document = document
        self._loss_buttons = {name: LossButton(loss) for name, loss in LOSSES.items()}
        self._user_defined_button = UserDefinedLossButton()
        self._button_group = QButtonGroup(self)
        for button in (*self._loss_buttons.values(), self._user_defined_button):
            self._button_group.addButton(button)
            button.toggled.connect(partial(self._on_loss_toggled, button))
        self.formula_view = FormulaWidget()
        self.description_label = make_label(word_wrap=True)
        self.property_badges = PropertyBadges(LOSS_PANEL_WIDTH_PX - 36)
        self.derivative_view = FormulaWidget(30)
        self.formula_editor = FormulaEditor(document)
        self._user_defined_button.clicked.connect(self.formula_editor.focus_and_select_all)
        tunable_loss_names = [
            spec.section for spec in SETTING_SPECS.values() if spec.section in LOSSES
        ]
        self._loss_settings_forms = {
            name: SettingsSectionForm(document, name) for name in tunable_loss_names
        }
        for form in self._loss_settings_forms.values():
            form.form_layout.setContentsMargins(0, 0, 0, 0)
        more_losses_widget = QWidget()
        other_buttons = [
            button for name, button in self._loss_buttons.items() if name not in CLASSIC_LOSSES
        ]
        more_losses_widget.setLayout(
            make_column(*other_buttons, self._user_defined_button, spacing=1)
        )
        self._more_losses_disclosure = DisclosureButton(
            "More losses", "Other losses, and one of your own", more_losses_widget
        )
        self._details_widget = QWidget()
        settings_forms = self._loss_settings_forms.values()
        detail_widgets = (
            self.formula_editor,
            self.formula_view,
            self.derivative_view,
            *settings_forms,
            self.description_label,
            self.property_badges,
        )
        self._details_widget.setLayout(
            make_column(make_separator(), *detail_widgets, margins=(8, 3, 4, 4), spacing=6)
        )
        self._training_form = TrainingSettingsForm(document)
        self._training_disclosure, _ = self._create_section(
            "Training settings",
            "Features, optimizer, regularization and class weights",
            self._training_form,
        )
        self._scroll_area = make_vertical_scroll_area(
            make_column(
                make_column(make_label("Loss", "heading"), margins=(8, 6, 8, 6)),
                *(self._loss_buttons[name] for name in CLASSIC_LOSSES),
                self._more_losses_disclosure,
                more_losses_widget,
                self._details_widget,
                STRETCH,
                make_column(make_separator(), margins=(8, 0, 4, 4)),
                *self._create_section(
                    "Data settings",
                    "The data set’s description, sampling and test set",
                    DataSettingsForm(workspace),
                ),
                self._training_disclosure,
                self._training_form,
                spacing=1,
            )
        )
        self.setLayout(make_column(self._scroll_area, margins=(5, 5, 5, 5)))
        self.setFixedWidth(LOSS_PANEL_WIDTH_PX)
        self._displayed_loss: MarginLoss | None = None
        document.changed.connect(self._on_document_changed)
        self._on_document_changed()

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(LOSS_PANEL_WIDTH_PX, 200)

    def reveal_training_setting(self, name: str) -> None:
        """Expand the training settings, and scroll to the control of the setting `name`."""
        self._training_disclosure.setChecked(True)
        self._scroll_into_view(self._training_form.get_control(name))

    def _create_section(
        self, title: str, tooltip: str, body: QWidget
    ) -> tuple[DisclosureButton, QWidget]:
        heading = DisclosureButton(title, tooltip, body)
        heading.toggled.connect(
            lambda is_expanded: self._scroll_into_view(body) if is_expanded else None
        )
        return heading, body

    def _scroll_into_view(self, widget: QWidget) -> None:
        # Delayed until the layout has been updated for `widget`.
        QTimer.singleShot(
            SCROLL_DELAY_MS, widget, partial(self._scroll_area.ensureWidgetVisible, widget, 0, 4)
        )

    def _on_loss_toggled(self, button: LossButton, checked: bool) -> None:
        if checked:
            name = (
                self._user_defined_button.formula
                if button is self._user_defined_button
                else button.loss.name
            )
            self._document.update_settings("change of loss", loss=name)

    def _on_document_changed(self) -> None:
        loss = self._document.scene.loss
        is_network = self._document.scene.settings.is_network
        for button in (*self._loss_buttons.values(), self._user_defined_button):
            button.set_disabled_reason(get_unsupported_loss_reason(button.loss, is_network))
        if loss is self._displayed_loss:
            return
        self._displayed_loss = loss
        if loss.is_user_defined:
            self._user_defined_button.formula = loss.name
            self._user_defined_button.loss = loss
            self._user_defined_button.update()
        self._loss_buttons.get(loss.name, self._user_defined_button).setChecked(True)
        self.formula_view.set_latex(loss.equation)
        self.derivative_view.setVisible(bool(loss.derivative_formula))
        if loss.derivative_formula:
            self.derivative_view.set_latex(f"L'(m) = {loss.derivative_formula}")
        self.formula_editor.setVisible(loss.is_user_defined)
        for name, form in self._loss_settings_forms.items():
            form.setVisible(name == loss.name)
        self.description_label.setText(loss.description)
        self.property_badges.set_texts(loss.describe_properties())
        if loss.name not in CLASSIC_LOSSES:
            self._more_losses_disclosure.setChecked(True)
            self._scroll_into_view(self._details_widget)
