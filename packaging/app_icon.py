"""Render the application icon in a platform's icon format."""

from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

ICON_SOURCE_PATH = Path(__file__).resolve().parent.parent / "resources/icons/app.svg"


def write_icon(path: Path) -> Path:
    """Render the icon to `path`, whose suffix selects the format, and return `path`."""
    size_px = 1024 if path.suffix == ".icns" else 256
    reader = QImageReader(str(ICON_SOURCE_PATH))
    reader.setScaledSize(QSize(size_px, size_px))
    if not reader.read().save(str(path)):
        raise OSError(f"Could not render {ICON_SOURCE_PATH} as {path}.")
    return path
