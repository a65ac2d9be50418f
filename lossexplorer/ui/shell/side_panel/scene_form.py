"""The base class of forms that update from the document's scene while they are visible."""

from typing import override

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QWidget

from lossexplorer.experiment.scene import Scene
from lossexplorer.ui.state.document import Document


class SceneForm(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.form_layout = QFormLayout(self, horizontalSpacing=8, verticalSpacing=5)
        self.form_layout.setContentsMargins(8, 2, 4, 8)
        self.form_layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        document.changed.connect(self._on_document_changed)

    def add_row(self, title: str, control: QWidget) -> None:
        control.setAccessibleName(title)
        self.form_layout.addRow(title, control)

    def update_from_scene(self, scene: Scene) -> None:
        raise NotImplementedError

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.update_from_scene(self.document.scene)

    def _on_document_changed(self) -> None:
        if self.isVisible():
            self.update_from_scene(self.document.scene)
