"""Input widgets. `set_value` displays a value, and `value_edited` signals a user's edit."""

import math
from collections.abc import Iterable
from typing import override

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import (
    QKeyEvent,
    QStandardItemModel,
    QValidator,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QListView,
    QSizePolicy,
)

from lossexplorer.core.number_parsing import parse_number
from lossexplorer.ui.widgets.controls import format_tooltip
from lossexplorer.ui.widgets.properties import set_properties


class ComboBox(QComboBox):
    """A combo box whose `options` are (value, title, tooltip) tuples."""

    value_edited = Signal(object)

    def __init__(self, tooltip: str, options: Iterable[tuple[object, str, str]] = ()) -> None:
        super().__init__(maxVisibleItems=20)
        set_properties(self, toolTip=format_tooltip(tooltip), accessibleDescription=tooltip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._option_tooltips: list[str] = []
        for value, title, option_tooltip in options:
            self._option_tooltips.append(option_tooltip)
            self.addItem(title, value)
            self.setItemData(
                self.count() - 1, format_tooltip(option_tooltip), Qt.ItemDataRole.ToolTipRole
            )
        self.activated.connect(self._on_activated)

    def set_value(self, value: object) -> None:
        self.setCurrentIndex(self.findData(value))

    def set_option_visible(self, value: object, *, is_visible: bool) -> None:
        view = self.view()
        assert isinstance(view, QListView)
        view.setRowHidden(self.findData(value), not is_visible)

    def set_disabled_reason(self, value: object, reason: str | None) -> None:
        """Disable the option `value` with `reason` as its tooltip, or enable it if that is None."""
        model = self.model()
        index = self.findData(value)
        assert isinstance(model, QStandardItemModel)
        model.item(index).setEnabled(reason is None)
        model.item(index).setToolTip(format_tooltip(reason or self._option_tooltips[index]))

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling past a control must not change it

    def _on_activated(self, index: int) -> None:
        self.value_edited.emit(self.itemData(index))


class CheckBox(QCheckBox):
    value_edited = Signal(bool)

    def __init__(self, text: str, tooltip: str) -> None:
        super().__init__(text)
        set_properties(self, toolTip=format_tooltip(tooltip), focusPolicy=Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: self.value_edited.emit(self.isChecked()))


class SpinBox(QDoubleSpinBox):
    """A spin box for any number in its range. It steps 1, 2, 5, 10 unless `has_unit_step`."""

    value_edited = Signal(float)

    def __init__(
        self,
        tooltip: str,
        minimum: float,
        maximum: float,
        is_integer: bool = False,
        has_unit_step: bool = False,
    ) -> None:
        super().__init__()
        set_properties(self, toolTip=format_tooltip(tooltip), accessibleDescription=tooltip)
        self.setDecimals(0 if is_integer else 30)
        self.setRange(minimum, maximum)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setCorrectionMode(QDoubleSpinBox.CorrectionMode.CorrectToPreviousValue)
        self._has_unit_step = has_unit_step
        self.valueChanged.connect(self.value_edited)

    def set_value(self, value: float) -> None:
        if value != self.value():
            with QSignalBlocker(self):
                self.setValue(value)

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(60, super().minimumSizeHint().height())

    @override
    def textFromValue(self, value: float) -> str:
        return f"{value:.12g}"

    @override
    def valueFromText(self, text: str) -> float:
        """Parse `text`. A comma separates thousands in an integer, and decimals otherwise."""
        value = parse_number(
            text,
            comma_replacement="." if self.decimals() else "",
            allow_unicode_minus=False,
            ignore_spaces=True,
        )
        if value is None:
            return self.value()
        value = (
            min(max(value, self.minimum()), self.maximum())
            if not math.isnan(value)
            else self.value()
        )
        return value if self.decimals() else round(value)

    @override
    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        is_valid = set(text) <= set("0123456789.,eE+- ")
        return QValidator.State.Acceptable if is_valid else QValidator.State.Invalid, text, position

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.clearFocus()  # so that the next key is a shortcut again

    @override
    def stepBy(self, steps: int) -> None:
        if self._has_unit_step:
            super().stepBy(steps)
            return
        step_values = [
            0,
            *(float(f"{digit}e{exponent}") for exponent in range(-4, 13) for digit in (1, 2, 5)),
        ]
        value = self.value()
        candidates = [step_value for step_value in step_values if (step_value - value) * steps > 0]
        self.setValue(
            min(candidates, key=lambda step_value: abs(step_value - value), default=value)
        )

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
