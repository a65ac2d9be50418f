"""The options dialog for figures and animations, with a live preview."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSpinBox,
    QWidget,
)

from lossexplorer.core.losses import LOSSES
from lossexplorer.ui.export.figure_options import (
    MAX_DURATION_SECONDS,
    MAX_FIGURE_SIZE_PX,
    MAX_TITLE_LENGTH,
    MIN_DURATION_SECONDS,
    MIN_FIGURE_SIZE_PX,
    TEXT_SIZE_RANGE_PX,
    FigureOptions,
)
from lossexplorer.ui.widgets.controls import STRETCH, make_column, make_label, make_row
from lossexplorer.ui.widgets.inputs import CheckBox, ComboBox
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import DARK_THEME, LIGHT_THEME

PREVIEW_SIZE = QSize(600, 400)
DEFAULT_SIZE_LABEL = "Default"
CUSTOM_SIZE_LABEL = "Custom"
DEBOUNCE_INTERVAL_MS = 120
DEFAULT_DURATION_SECONDS = 8
SIZE_PRESETS = frozendict(
    {
        "Full slide, 16:9": (1920, 1080),
        "Full slide, 4:3": (1440, 1080),
        "Slide with a heading": (1600, 720),
        "Half a slide": (900, 900),
        "Small": (800, 500),
    }
)


class ExportRequest(NamedTuple):
    view_name: str
    figure_options: FigureOptions


class ExportDialog(QDialog):
    """Shows a button for each entry of `export_actions`.

    Clicking one closes the dialog and calls the action with the `ExportRequest`.
    """

    request_changed = Signal()

    def __init__(
        self,
        parent: QWidget,
        title: str,
        views: Mapping[str, str],
        export_actions: Mapping[str, Callable[[ExportRequest], None]],
        initial_request: ExportRequest,
        curves: tuple[str, ...],
        *,
        is_animation: bool = False,
    ) -> None:
        """Initialize the form from `initial_request`. `curves` are those visible in the window."""
        super().__init__(parent)
        set_properties(self, windowTitle=title, objectName="exportChooser")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._default_curves = curves
        # A still figure's dialog passes the duration through, so that the next animation has it.
        self._initial_duration_seconds = initial_request.figure_options.duration_seconds
        self.duration_input = self._create_duration_input() if is_animation else None
        # Delays the preview until the user stops typing.
        self._debounce_timer = QTimer(self, interval=DEBOUNCE_INTERVAL_MS, singleShot=True)
        self._debounce_timer.timeout.connect(self.request_changed)
        self.preview_label = set_properties(make_label(), alignment=Qt.AlignmentFlag.AlignCenter)
        self.preview_label.setAccessibleName("Preview")
        self.preview_label.setFixedSize(PREVIEW_SIZE)
        self.note_label = make_label("", "note")
        buttons = [QPushButton(text) for text in (*export_actions, "Cancel")]
        for button, export_action in zip(buttons, export_actions.values(), strict=False):
            button.clicked.connect(partial(self._on_export_clicked, export_action))
        buttons[-1].clicked.connect(self.reject)
        content_row = make_row(
            self._build_form(views, initial_request),
            make_column(self.preview_label, self.note_label, STRETCH),
            spacing=16,
        )
        button_row = make_row(STRETCH, *buttons, spacing=6)
        self.setLayout(make_column(content_row, button_row, margins=(16, 16, 16, 14), spacing=12))
        buttons[0].setDefault(True)

    @property
    def request(self) -> ExportRequest:
        width, height = (size_input.value() for size_input in self.size_inputs)
        text_size = self.text_size_input.value()
        items = map(self.curve_list.item, range(self.curve_list.count()))
        checked_items = [item for item in items if item.checkState() == Qt.CheckState.Checked]
        curves = tuple(item.data(Qt.ItemDataRole.UserRole) for item in checked_items)
        figure_options = FigureOptions(
            None if self.preset_combo.currentData() == DEFAULT_SIZE_LABEL else (width, height),
            text_size if text_size >= TEXT_SIZE_RANGE_PX[0] else None,
            (self.title_input.text().strip() or None) if self.title_checkbox.isChecked() else "",
            None if set(curves) == set(self._default_curves) else curves,
            DARK_THEME if self.theme_combo.currentIndex() else LIGHT_THEME,
            self.duration_input.value() if self.duration_input else self._initial_duration_seconds,
        )
        return ExportRequest(self.view_combo.currentData(), figure_options)

    def show_preview(self, image: QImage, size: QSize, note: str) -> None:
        pixmap = QPixmap.fromImage(image)
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        self.preview_label.setPixmap(pixmap)
        self.note_label.setText(note)
        if self.preset_combo.currentData() == DEFAULT_SIZE_LABEL:
            self._set_size_inputs(size.width(), size.height())

    def _build_form(self, views: Mapping[str, str], initial_request: ExportRequest) -> QFormLayout:
        figure_options = initial_request.figure_options
        self.view_combo = ComboBox(
            "What to export", [(name, title, title) for name, title in views.items()]
        )
        self.view_combo.set_value(
            initial_request.view_name if initial_request.view_name in views else "all"
        )
        self.view_combo.setMinimumWidth(270)
        names = (DEFAULT_SIZE_LABEL, *SIZE_PRESETS, CUSTOM_SIZE_LABEL)
        self.preset_combo = ComboBox(
            "The size of the figure", [(name, name, name) for name in names]
        )
        self.size_inputs = [
            set_properties(
                QSpinBox(minimum=MIN_FIGURE_SIZE_PX, maximum=MAX_FIGURE_SIZE_PX, singleStep=20),
                accessibleName=name,
            )
            for name in ("Width", "Height")
        ]
        if figure_options.size:
            self._set_size_inputs(*figure_options.size)
            self._select_matching_preset()
        self.text_size_input = QSpinBox(
            minimum=TEXT_SIZE_RANGE_PX[0] - 1, maximum=TEXT_SIZE_RANGE_PX[1]
        )
        self.text_size_input.setSpecialValueText("Automatic")
        self.text_size_input.setValue(round(figure_options.text_size or 0))
        self.title_checkbox = CheckBox("", "Whether the figure has a title")
        self.title_checkbox.setChecked(figure_options.title != "")
        self.title_input = QLineEdit(
            figure_options.title or "", placeholderText="Default", maxLength=MAX_TITLE_LENGTH
        )
        self.title_input.setEnabled(self.title_checkbox.isChecked())
        self.theme_combo = ComboBox(
            "The figure’s color theme", [(name, name, name) for name in ("Light", "Dark")]
        )
        self.theme_combo.setCurrentIndex(int(figure_options.theme.is_dark))
        self._build_curve_list(
            self._default_curves if figure_options.curves is None else figure_options.curves
        )
        self.preset_combo.currentIndexChanged.connect(self._on_preset_changed)
        self.title_checkbox.toggled.connect(self.title_input.setEnabled)
        for size_input in self.size_inputs:
            size_input.valueChanged.connect(self._select_matching_preset)
        for signal in (
            *(
                control.currentIndexChanged
                for control in (self.view_combo, self.preset_combo, self.theme_combo)
            ),
            *(control.valueChanged for control in (*self.size_inputs, self.text_size_input)),
            self.title_checkbox.toggled,
            self.title_input.textChanged,
            self.curve_list.itemChanged,
        ):
            signal.connect(self._on_option_changed)
        form = QFormLayout()
        form.addRow("View", self.view_combo)
        if self.duration_input:
            form.addRow("Duration", self.duration_input)
        form.addRow("Size", self.preset_combo)
        form.addRow(
            "Pixels", make_row(self.size_inputs[0], make_label("×"), self.size_inputs[1], STRETCH)
        )
        form.addRow("Text size", self.text_size_input)
        form.addRow("Title", make_row(self.title_checkbox, self.title_input))
        form.addRow("Theme", self.theme_combo)
        form.addRow("Curves", self.curve_list)
        return form

    def _create_duration_input(self) -> QSpinBox:
        duration_input = set_properties(
            QSpinBox(minimum=MIN_DURATION_SECONDS, maximum=MAX_DURATION_SECONDS, suffix=" s"),
            objectName="animationDuration",
            accessibleName="Duration in seconds",
            toolTip="Seconds of motion in a GIF, which also pauses on its first and last frames. "
            "A PDF has no duration",
        )
        duration_input.setValue(round(self._initial_duration_seconds or DEFAULT_DURATION_SECONDS))
        return duration_input

    def _build_curve_list(self, checked_names: tuple[str, ...]) -> None:
        self.curve_list = set_properties(
            QListWidget(),
            toolTip="Additional curves for the margin plot, which always shows the selected loss",
        )
        titles = {name: loss.title for name, loss in LOSSES.items() if not loss.strategy.is_joint}
        for name in dict.fromkeys([*titles, *self._default_curves]):
            item = QListWidgetItem(titles.get(name, name), self.curve_list)
            item.setData(Qt.ItemDataRole.UserRole, name)
            item.setCheckState(
                Qt.CheckState.Checked if name in checked_names else Qt.CheckState.Unchecked
            )

    def _on_option_changed(self, *_: object) -> None:
        self._debounce_timer.start()

    def _set_size_inputs(self, width: int, height: int) -> None:
        for size_input, value in zip(self.size_inputs, (width, height), strict=True):
            with QSignalBlocker(size_input):
                size_input.setValue(value)

    def _on_preset_changed(self) -> None:
        if size := SIZE_PRESETS.get(self.preset_combo.currentData()):
            self._set_size_inputs(*size)

    def _select_matching_preset(self) -> None:
        size = tuple(size_input.value() for size_input in self.size_inputs)
        self.preset_combo.set_value(
            next(
                (name for name, preset_size in SIZE_PRESETS.items() if preset_size == size),
                CUSTOM_SIZE_LABEL,
            )
        )

    def _on_export_clicked(
        self, export_action: Callable[[ExportRequest], None], *_: object
    ) -> None:
        request = self.request
        self.accept()
        export_action(request)
