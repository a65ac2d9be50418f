"""Import a table from a file or the clipboard into the document."""

from copy import replace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.io.bundled_datasets import BUNDLED_DATASETS
from lossexplorer.io.loading import OpenResult
from lossexplorer.text.formatting import format_notes
from lossexplorer.ui.shell.recent_files import get_recent_files
from lossexplorer.ui.state.document import Document
from lossexplorer.ui.widgets.dialogs import show_message
from lossexplorer.ui.widgets.progress import ProgressTaskRunner
from lossexplorer.ui.widgets.toast import show_toast
lazy from lossexplorer.io.tables.dataset_extraction import ImportedDataset
lazy from lossexplorer.io.tables.reader import parse_table, read_table
lazy from lossexplorer.ui.shell.tables.columns_dialog import ColumnsDialog
lazy from lossexplorer.ui.shell.tables.loaded_table import (
    LoadedTable,
    TableReadFunction,
    load_table_with_defaults,
)

PASTED_TABLE_NAME = "Pasted cells"
# Limits on the previously imported tables, which are cached because undo can return to them.
MAX_CACHED_TABLES = 20
MAX_CACHED_CHARACTERS = 100_000_000


@dataclass(frozen=True)
class _TableOrigin:
    name: str
    path: Path | None = None
    is_pasted: bool = False


class TableImporter(QObject):
    table_opened = Signal(object)  # Emits the `Path` after its points are in the document.

    def __init__(self, window: QWidget, document: Document) -> None:
        super().__init__(window)
        self._window = window
        self._document = document
        self._loader = ProgressTaskRunner(window)
        # Keyed by dataset ID, oldest first.
        self._table_cache: dict[object, tuple[_TableOrigin, LoadedTable]] = {}
        # The tables named on the command line, keyed by dataset ID.
        self.cli_table_paths: dict[object, Path] = {}
        self._cli_encoding: str | None = None
        self.table_opened.connect(self._show_import_notes)

    def resume_cli_import(self, open_result: OpenResult) -> None:
        """Store the command line's encoding, and open its table if the columns are ambiguous."""
        self._cli_encoding = open_result.encoding
        if open_result.ambiguous_table_path:
            self.open_file(open_result.ambiguous_table_path, open_result.encoding)

    def open_file(self, path: Path, encoding: str | None = None) -> None:
        self._load_table(
            _TableOrigin(path.name or str(path), path), partial(read_table, path), encoding
        )

    def paste_cells(self) -> None:
        text = QGuiApplication.clipboard().text()
        if text.strip():
            self._load_table(
                _TableOrigin(PASTED_TABLE_NAME, is_pasted=True),
                lambda _, header_row: parse_table(text, header_row),
            )
        else:
            hint = "Copy two columns of numbers and a column of labels from a spreadsheet."
            show_message(self._window, "There are no cells to paste.", hint)

    def can_choose_columns(self) -> bool:
        return (
            self._document.scene.dataset_id in self._table_cache
            or self._find_source_path() is not None
        )

    def choose_columns(self) -> None:
        scene = self._document.scene
        if cache_entry := self._table_cache.get(scene.dataset_id):
            self._show_columns_dialog(*cache_entry, is_reselection=True)
        elif path := self._find_source_path():
            encoding = self._cli_encoding if scene.dataset_id in self.cli_table_paths else None
            self._load_table(
                _TableOrigin(str(scene.source)),
                partial(read_table, path),
                encoding,
                is_reselection=True,
            )

    def _find_source_path(self) -> Path | None:
        scene = self._document.scene
        bundled_paths = (
            dataset.path for dataset in BUNDLED_DATASETS.values() if dataset.title == scene.source
        )
        # A saved or recovered scene stores only the file name of its table, not the path.
        recent_paths = get_recent_files() if isinstance(scene.source, str) else []
        matching_paths = [path for path in recent_paths if path.name == scene.source]
        recent_path = matching_paths[0] if len(matching_paths) == 1 else None
        return next(bundled_paths, self.cli_table_paths.get(scene.dataset_id, recent_path))

    def _load_table(
        self,
        origin: _TableOrigin,
        read_function: TableReadFunction,
        encoding: str | None = None,
        *,
        is_reselection: bool = False,
    ) -> None:
        """Read a table in the background, then import it or show the columns dialog.

        `is_reselection` means that the user is choosing other columns of the current table.
        """

        def on_loaded(result: tuple[LoadedTable, ImportedDataset | str] | InputError) -> None:
            if isinstance(result, InputError) and origin.is_pasted:
                show_message(
                    self._window, "Those cells could not be pasted.", f"{origin.name}: {result}"
                )
            elif isinstance(result, InputError):
                show_message(
                    self._window, "That file could not be opened.", f"{origin.name}: {result}"
                )
            elif isinstance(result[1], str):
                self._show_columns_dialog(
                    origin, result[0], result[1], is_reselection=is_reselection
                )
            elif is_reselection:
                self._show_columns_dialog(origin, result[0], is_reselection=True)
            else:
                self._apply_dataset(origin, result[0], result[1])

        load_table = partial(load_table_with_defaults, read_function, encoding)
        self._loader.submit_with_progress(load_table, on_loaded, f"Reading {origin.name}…")

    def _show_columns_dialog(
        self,
        origin: _TableOrigin,
        loaded_table: LoadedTable,
        error_message: str = "",
        *,
        is_reselection: bool = False,
    ) -> None:
        standardize = self._document.scene.is_standardized or not is_reselection
        dialog = ColumnsDialog(self._window, origin.name, loaded_table, standardize, error_message)
        dialog.columns_selected.connect(
            partial(self._apply_dataset, origin, is_reselection=is_reselection)
        )
        dialog.open()

    def _apply_dataset(
        self,
        origin: _TableOrigin,
        loaded_table: LoadedTable,
        dataset: ImportedDataset,
        standardize: bool = True,
        is_reselection: bool = False,
    ) -> None:
        scene = dataset.to_scene(self._document.scene, origin.name, standardize)
        self._cache_table(scene.dataset_id, origin, loaded_table)
        edit_name = "pasting cells" if origin.is_pasted else "opening a file"
        self._document.apply_edit(
            "choosing columns" if is_reselection else edit_name,
            replace(scene, is_edited=origin.is_pasted),
        )
        if origin.path and not is_reselection:
            self.table_opened.emit(origin.path)
        elif not is_reselection:
            self._show_import_notes()

    def _show_import_notes(self) -> None:
        show_toast(self._window, format_notes(self._document.scene.data.import_notes))

    def _cache_table(
        self, dataset_id: object, origin: _TableOrigin, loaded_table: LoadedTable
    ) -> None:
        """Cache `loaded_table`, and evict the oldest tables until the others are within limits."""
        self._table_cache[dataset_id] = origin, loaded_table
        while True:
            previous_tables = {cached.table for _, cached in self._table_cache.values()} - {
                loaded_table.table
            }
            character_count = sum(
                len(block.text) for table in previous_tables for block in table.blocks
            )
            if (
                len(previous_tables) <= MAX_CACHED_TABLES
                and character_count <= MAX_CACHED_CHARACTERS
            ):
                return
            del self._table_cache[next(iter(self._table_cache))]
