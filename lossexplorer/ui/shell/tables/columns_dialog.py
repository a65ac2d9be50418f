"""A dialog that previews a table's first rows and selects the columns to plot."""

from copy import replace
from functools import partial
from typing import override

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QBrush, QColor
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLayout,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.cell_parsing import unescape_csv_cell
from lossexplorer.io.tables.column_selection import ColumnSelection
from lossexplorer.io.tables.dataset_extraction import ImportedDataset, extract_selected_dataset
from lossexplorer.io.tables.table import Table
from lossexplorer.text.formatting import format_notes
from lossexplorer.ui.shell.tables.loaded_table import LoadedTable, load_table_with_defaults
from lossexplorer.ui.widgets.controls import make_column, make_label, make_row
from lossexplorer.ui.widgets.inputs import CheckBox, ComboBox
from lossexplorer.ui.widgets.progress import ProgressTaskRunner
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import get_theme

MAX_PREVIEW_ROWS = 50
MAX_PREVIEW_CELLS = 20_000
MAX_CELL_CHARACTERS = 60
COLUMN_ROLE_TOOLTIPS = frozendict(
    {
        "Horizontal axis": "The column of numbers on the horizontal axis.",
        "Vertical axis": "The column of numbers on the vertical axis.",
        "Label": "The column that gives each point's class.",
    }
)
COLUMN_ROLE_OBJECT_NAMES = ("across", "up", "label")
ENCODING_TITLES = frozendict(
    {
        "utf-8": "Unicode",
        "utf-16": "Unicode",
        "cp1252": "Western",
        "mac-roman": "Western, old Mac",
        "cp1250": "Central European",
        "cp1251": "Cyrillic",
        "cp1253": "Greek",
        "cp1254": "Turkish",
        "cp1255": "Hebrew",
        "cp1256": "Arabic",
        "cp1257": "Baltic",
        "cp1258": "Vietnamese",
        "cp874": "Thai",
        "gbk": "Chinese, simplified",
        "cp950": "Chinese, traditional",
        "cp932": "Japanese",
        "cp949": "Korean",
    }
)
MAX_HEADER_ROW = 30


class ColumnsDialog(QDialog):
    # Arguments: the `LoadedTable`, its `ImportedDataset`, and whether to standardize.
    columns_selected = Signal(object, object, bool)

    def __init__(
        self,
        window: QWidget,
        name: str,
        loaded_table: LoadedTable,
        standardize: bool,
        error_message: str = "",
    ) -> None:
        super().__init__(window)
        set_properties(self, windowTitle="Choose columns")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._loaded_table = loaded_table
        self._dataset: ImportedDataset | None = None
        self._loader = ProgressTaskRunner(self)
        self._preview_table = _create_preview_table()
        self._encoding_combo = _create_encoding_combo()
        self._header_row_combo = _create_header_row_combo()
        for combo, value in (
            (self._encoding_combo, loaded_table.encoding),
            (self._header_row_combo, loaded_table.header_row),
        ):
            # A value from the command line may not be among the options.
            if value is not None and combo.findData(value) < 0:
                combo.addItem(str(value), value)
            combo.setCurrentIndex(0 if value is None else combo.findData(value))
            combo.value_edited.connect(self._reload_table)
        self._role_combos = [
            set_properties(ComboBox(tooltip), objectName=name, accessibleName=role)
            for name, (role, tooltip) in zip(
                COLUMN_ROLE_OBJECT_NAMES, COLUMN_ROLE_TOOLTIPS.items(), strict=True
            )
        ]
        for role_index, combo in enumerate(self._role_combos):
            combo.value_edited.connect(partial(self._assign_column_role, role_index))
        self._positive_class_combo = set_properties(
            ComboBox("Of two classes, the one that counts as y = +1."), objectName="positive"
        )
        self._positive_class_combo.value_edited.connect(self._set_positive_class)
        self._standardize_checkbox = CheckBox(
            "Standardize", "Scale each feature to mean 0 and standard deviation 1 for training."
        )
        set_properties(self._standardize_checkbox, objectName="standardise", checked=standardize)
        self._summary_label = make_label(object_name="note", word_wrap=True)
        self._error_label = make_label(object_name="problem", word_wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self._accept_button = buttons.addButton(
            "Use these columns", QDialogButtonBox.ButtonRole.AcceptRole
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        self._combos_by_title = dict(zip(COLUMN_ROLE_TOOLTIPS, self._role_combos, strict=True))
        self._combos_by_title["Positive class"] = self._positive_class_combo
        self.setLayout(
            make_column(
                make_label(name, "heading", word_wrap=True),
                _create_labeled_row(
                    {"Encoding": self._encoding_combo, "Header row": self._header_row_combo}
                ),
                _create_labeled_row(self._combos_by_title),
                self._preview_table,
                make_column(self._summary_label, self._error_label),
                make_row(self._standardize_checkbox, buttons),
                margins=(16, 14, 16, 14),
                spacing=12,
            )
        )
        self._accept_button.setDefault(True)
        self.resize(720, 540)
        self._show_table((loaded_table, error_message))
        self._role_combos[0].setFocus()

    @override
    def done(self, result: int) -> None:
        self._loader.close()
        super().done(result)
        if result == QDialog.DialogCode.Accepted and self._dataset is not None:
            self.columns_selected.emit(
                self._loaded_table, self._dataset, self._standardize_checkbox.isChecked()
            )

    def _reload_table(self) -> None:
        for control in (self._accept_button, *self._combos_by_title.values()):
            control.setEnabled(False)
        encoding = self._encoding_combo.currentData()
        header_row = self._header_row_combo.currentData()
        load_table = partial(
            load_table_with_defaults, self._loaded_table.read_table, encoding, header_row
        )
        self._loader.submit_with_progress(load_table, self._show_table)

    def _show_table(self, result: tuple[LoadedTable, ImportedDataset | str] | InputError) -> None:
        if isinstance(result, InputError):
            self._show_import_result("", result)
            return
        self._loaded_table, outcome = result
        table = self._loaded_table.table
        _populate_preview_table(self._preview_table, table)
        for combo in self._role_combos:
            combo.setEnabled(True)
            combo.clear()
            for column_index, column in enumerate(table.columns):
                combo.addItem(column.title[:MAX_CELL_CHARACTERS], column_index)
        if self._loaded_table.header_row is None:
            self._header_row_combo.setItemText(
                0, f"Automatic ({table.layout.header_row or 'none'})"
            )
        self._apply_selection(
            self._loaded_table.selection, outcome if isinstance(outcome, str) else ""
        )

    def _assign_column_role(self, role_index: int, column_index: int) -> None:
        """Assign a role to a column. If it has another role, swap them so the three differ."""
        selection = self._loaded_table.selection
        selected_column = self._loaded_table.table.columns[column_index]
        previous_columns = selection[:3]
        columns = [
            previous_columns[role_index] if column is selected_column else column
            for column in previous_columns
        ]
        columns[role_index] = selected_column
        x_column, y_column, label_column = columns
        is_same_label = label_column is selection.label_column
        positive_class = selection.positive_class if is_same_label else None
        self._apply_selection(ColumnSelection(x_column, y_column, label_column, positive_class))

    def _set_positive_class(self, name: str) -> None:
        self._apply_selection(self._loaded_table.selection._replace(positive_class=name))

    def _apply_selection(self, selection: ColumnSelection, error_message: str = "") -> None:
        """Highlight the columns of `selection` and extract its dataset in the background.

        `error_message` says why the dialog opened. It is displayed until the selection changes.
        """
        self._loaded_table = replace(self._loaded_table, selection=selection)
        self._dataset = None
        self._accept_button.setEnabled(False)
        selected_indices = [column.index for column in selection[:3]]
        for combo, index in zip(self._role_combos, selected_indices, strict=True):
            combo.set_value(index)
        for column_index in range(self._preview_table.columnCount()):
            for row_index in range(self._preview_table.rowCount()):
                if item := self._preview_table.item(row_index, column_index):
                    item.setBackground(
                        QColor(get_theme().accent_background)
                        if column_index in selected_indices
                        else QBrush()
                    )
        extract_dataset = partial(extract_selected_dataset, self._loaded_table.table, selection)
        self._loader.submit_with_progress(
            extract_dataset, partial(self._show_import_result, error_message)
        )

    def _show_import_result(self, error_message: str, result: ImportedDataset | InputError) -> None:
        dataset = None if isinstance(result, InputError) else result
        self._dataset = dataset
        error_message = error_message or ("" if dataset else str(result))
        self._accept_button.setEnabled(dataset is not None)
        self._summary_label.setVisible(dataset is not None)
        self._error_label.setVisible(bool(error_message))
        self._summary_label.setText(_format_dataset_summary(dataset) if dataset else "")
        self._error_label.setText(format_notes([error_message]) if error_message else "")
        binary_class_names = (
            dataset.data.class_names if dataset and len(dataset.data.class_names) == 2 else ()
        )
        self._positive_class_combo.clear()
        for name in sorted(binary_class_names):
            self._positive_class_combo.addItem(name[:MAX_CELL_CHARACTERS], name)
        if binary_class_names:
            self._positive_class_combo.set_value(binary_class_names[1])
        elif dataset:
            self._positive_class_combo.addItem("Needs two classes")
        self._positive_class_combo.setEnabled(bool(binary_class_names))


def _create_encoding_combo() -> ComboBox:
    options = [(name, f"{title} ({name})", name) for name, title in ENCODING_TITLES.items()]
    automatic_option = (None, "Automatic", "Unicode, or else this computer's own code page.")
    combo = ComboBox(
        "Change this if the names in a text file look wrong.", [automatic_option, *options]
    )
    return set_properties(combo, objectName="encoding", accessibleName="Encoding")


def _create_header_row_combo() -> ComboBox:
    options = [
        (row_number, f"Row {row_number}" if row_number else "None", "")
        for row_number in range(MAX_HEADER_ROW + 1)
    ]
    tooltip = "The row that names the columns. Rows above it are skipped."
    combo = ComboBox(tooltip, [(None, "Automatic", ""), *options])
    return set_properties(combo, objectName="header", accessibleName="Header row")


def _create_labeled_row(fields: dict[str, ComboBox]) -> QLayout:
    return make_row(
        *(make_column(make_label(title, "note"), combo) for title, combo in fields.items()),
        spacing=10,
    )


def _format_dataset_summary(dataset: ImportedDataset) -> str:
    data = dataset.data
    text = f"{len(data):,} points in {len(data.class_names)} classes"
    text += f", and {len(dataset.test):,} to test on." if dataset.test else "."
    if data.skipped_row_count:
        rows_text = (
            "1 row is" if data.skipped_row_count == 1 else f"{data.skipped_row_count:,} rows are"
        )
        text += f" {rows_text} left out for a missing value."
    return f"{text}\n{format_notes(data.import_notes)}".strip()


def _create_preview_table() -> QTableWidget:
    view = set_properties(QTableWidget(), showGrid=False, wordWrap=False)
    view.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    view.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
    view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    view.setCornerButtonEnabled(False)
    view.setStyleSheet(
        "QTableCornerButton::section, QTableView::corner { background: transparent; border: none; }"
    )
    view.verticalHeader().setDefaultSectionSize(24)
    view.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    view.horizontalHeader().setMinimumSectionSize(80)
    return view


def _populate_preview_table(view: QTableWidget, table: Table) -> None:
    max_row_count = min(MAX_PREVIEW_ROWS, MAX_PREVIEW_CELLS // len(table.columns) + 1)
    row_numbers = table.sample.row_numbers[:max_row_count]
    set_properties(view, rowCount=len(row_numbers), columnCount=len(table.columns))
    view.setHorizontalHeaderLabels([column.title[:MAX_CELL_CHARACTERS] for column in table.columns])
    view.setVerticalHeaderLabels([*map(str, row_numbers)])
    for column_index, column in enumerate(table.columns):
        for row_index, cell in enumerate(column.sample_cells[: len(row_numbers)]):
            view.setItem(
                row_index,
                column_index,
                QTableWidgetItem(unescape_csv_cell(cell.strip())[:MAX_CELL_CHARACTERS]),
            )
    view.resizeColumnsToContents()
