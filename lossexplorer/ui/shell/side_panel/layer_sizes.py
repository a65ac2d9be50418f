"""The input for the sizes of a network's hidden layers."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from lossexplorer.experiment.settings import MAX_HIDDEN_UNITS
from lossexplorer.ui.widgets.controls import make_row
from lossexplorer.ui.widgets.inputs import SpinBox
from lossexplorer.ui.widgets.properties import set_properties


class LayerSizesInput(QWidget):
    """Two spin boxes, whose value is a comma-separated string such as "8,8"."""

    value_edited = Signal(str)

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        descriptions = {
            "firstLayer": "The first layer",
            "secondLayer": "The second layer, or 0 for none",
        }
        self._size_boxes = [
            set_properties(
                SpinBox(
                    f"{tooltip}. {description}",
                    minimum,
                    MAX_HIDDEN_UNITS,
                    is_integer=True,
                    has_unit_step=True,
                ),
                objectName=name,
                accessibleName=description,
                minimumWidth=40,
            )
            for (name, description), minimum in zip(descriptions.items(), (1, 0), strict=True)
        ]
        for spin_box in self._size_boxes:
            spin_box.value_edited.connect(self._on_size_edited)
        self.setLayout(make_row(*self._size_boxes))

    def set_value(self, sizes: str) -> None:
        for spin_box, size in zip(self._size_boxes, (*sizes.split(","), "0"), strict=False):
            spin_box.set_value(int(size))

    def _on_size_edited(self) -> None:
        self.value_edited.emit(
            ",".join(f"{spin_box.value():g}" for spin_box in self._size_boxes if spin_box.value())
        )
