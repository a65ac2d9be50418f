"""The list of recently opened or saved files."""

from pathlib import Path

from PySide6.QtCore import QSettings

from lossexplorer.ui.widgets.dialogs import save_last_directory

MAX_RECENT_FILES = 8


def get_recent_files() -> list[Path]:
    # Stored as one string, because QSettings reads a one-element list back as a plain string.
    return [Path(name) for name in str(QSettings().value("recent", "")).split("\n") if name]


def add_recent_file(path: Path) -> None:
    save_last_directory(path)
    paths = dict.fromkeys([path.absolute(), *get_recent_files()])
    QSettings().setValue("recent", "\n".join(map(str, list(paths)[:MAX_RECENT_FILES])))
