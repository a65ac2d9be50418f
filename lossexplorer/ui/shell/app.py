"""Create the Qt application, for the window or for headless rendering."""

import os
import sys
from pathlib import Path
from typing import override

from PySide6.QtCore import QEvent, QStandardPaths, Signal
from PySide6.QtGui import QFileOpenEvent, QFontDatabase, QIcon, QPixmapCache
from PySide6.QtWidgets import QApplication

from lossexplorer.io.bundled_resources import get_resource_path
from lossexplorer.ui.state.task_runner import limit_malloc_arenas
from lossexplorer.ui.widgets.theme import apply_theme, load_theme_name

# A call into Qt can yield the GIL to a worker for this long, so it is far below the frame time.
GIL_SWITCH_INTERVAL_SECONDS = 0.0002
# Plots cache their static layers. Qt's default of 10 MB is too small at device pixel ratio 2.
PIXMAP_CACHE_LIMIT_KB = 256 * 1024


class Application(QApplication):
    # On macOS, double-clicking a file sends an event instead of a command-line argument.
    file_opened = Signal(Path)

    @override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_opened.emit(Path(event.file()))
            return True
        return super().event(event)


def get_or_create_application() -> QApplication:
    if isinstance(existing_app := QApplication.instance(), QApplication):
        return existing_app
    limit_malloc_arenas()
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_SECONDS)
    app = Application(["lossexplorer"])
    QPixmapCache.setCacheLimit(PIXMAP_CACHE_LIMIT_KB)
    if sys.platform == "win32" and app.platformName() == "offscreen":
        _load_system_fonts()
    app.setOrganizationName("lossexplorer")
    app.setApplicationName("lossexplorer")
    app.setDesktopFileName("lossexplorer")
    app.setStyle("Fusion")
    app.setWindowIcon(QIcon(str(get_resource_path("icons/app.svg"))))
    apply_theme(load_theme_name())
    return app


def _load_system_fonts() -> None:
    """Register the Windows fonts, which Qt's offscreen platform does not find.

    Without them, glyphs that the Inter font lacks are drawn as boxes.
    """
    font_directory = QStandardPaths.standardLocations(
        QStandardPaths.StandardLocation.FontsLocation
    )[0]
    os.environ["QT_QPA_FONTDIR"] = font_directory
    # Qt skips .ttc collections in QT_QPA_FONTDIR, and the Chinese fonts of Windows are collections.
    for collection_path in Path(font_directory).glob("*.ttc"):
        QFontDatabase.addApplicationFont(str(collection_path))
