"""Freeze the app with cx_Freeze, into a directory or a macOS application bundle."""

import plistlib
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from app_icon import write_icon
from cx_Freeze import Executable, setup
from PySide6.QtCore import QLibraryInfo

from lossexplorer.version import __version__

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIRECTORY = ROOT / "build" / "freeze"
MACOS_BUNDLE_NAME = "Loss Explorer"

# These import their own modules by name, or read data files, so they are included whole.
PACKAGES = ["lossexplorer", "pyqtgraph", "ziamath", "ziafont", "latex2mathml"]
MODULES = [
    # pyqtgraph imports these dynamically.
    *("pydoc", "PySide6.QtOpenGL", "PySide6.QtOpenGLWidgets"),
    # The East Asian codecs of `--encoding` import these.
    *(f"_codecs_{region}" for region in ("cn", "hk", "iso2022", "jp", "kr", "tw")),
    "_multibytecodec",
]
EXCLUDED_MODULES = [
    # Optional dependencies of our dependencies, which `test`, `lint` and `bench` install.
    *("scipy", "sklearn", "matplotlib", "pandas", "polars", "pyarrow", "mpmath", "fontTools"),
    *("pytest", "hypothesis", "mypy", "setuptools", "yaml", "threadpoolctl", "psutil"),
    *("lxml", "html5lib", "chardet", "charset_normalizer"),
    # Only the Python API reads data frames.
    "narwhals",
    # Unused parts of the bundled packages and of the standard library.
    *("PySide6.QtNetwork", "PySide6.QtDBus", "PySide6.QtUiTools", "PySide6.QtQml"),
    *("pyqtgraph.examples", "pyqtgraph.opengl", "pyqtgraph.jupyter"),
    *("PIL.ImageQt", "PIL.ImageTk", "numpy.f2py", "numpy.testing"),
    *("tkinter", "ssl", "_ssl", "_hashlib", "curses", "_curses", "sqlite3", "dbm", "test"),
    "_uuid",
    "readline",  # GPL
]
EXCLUDED_FILES = [
    *("*.qm", "opengl32sw.dll"),  # Qt's translations and software OpenGL
    # Pillow only writes GIF and WebP here, which need none of these extensions or libraries.
    *("_avif.*", "_imagingft.*", "_imagingcms.*", "_imagingtk.*"),
    *("libavif-*", "libharfbuzz-*", "libfreetype-*", "liblcms2-*"),
]
REQUIRED_QT_PLUGINS = re.compile(
    r"q(xcb|wayland|offscreen|windows|cocoa|svg|svgicon|xdgdesktopportal)"
    r"|xdg-shell|adwaita|bradient|(compose|ibus)platforminputcontextplugin"
)


def freeze_app(output_directory: Path) -> None:
    """Replace `output_directory` with the frozen app. On macOS, its name ends in `.app`."""
    for directory in (BUILD_DIRECTORY, output_directory):
        shutil.rmtree(directory, ignore_errors=True)
    BUILD_DIRECTORY.mkdir(parents=True)
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    frozen_directory = BUILD_DIRECTORY / "app"
    options = {"build_exe": _get_build_options(frozen_directory)}
    command = "build_exe"
    if sys.platform == "darwin":
        command = "bdist_mac"
        options[command] = _get_bundle_options()
        frozen_directory = BUILD_DIRECTORY / "build" / f"{MACOS_BUNDLE_NAME}.app"
    with chdir(BUILD_DIRECTORY):  # where setuptools finds no pyproject.toml
        setup(
            name="LossExplorer",
            version=__version__,
            packages=[],
            executables=_create_executables(),
            options=options,
            script_args=["--quiet", command],
        )
    frozen_directory.move(output_directory)


def _get_build_options(frozen_directory: Path) -> dict[str, Any]:
    return {
        "build_exe": str(frozen_directory),
        "path": [str(ROOT), *sys.path],
        "packages": PACKAGES,
        "includes": MODULES,
        "excludes": EXCLUDED_MODULES,
        "include_files": [(str(path), _get_resource_target(path)) for path in _list_resources()],
        "bin_excludes": [*EXCLUDED_FILES, *_list_unused_qt_plugins()],
        "include_msvcr": True,
        "silent_level": 2,
    }


def _list_resources() -> list[Path]:
    paths = (ROOT / "resources").rglob("*")
    return [path for path in paths if path.is_file() and path.suffix != ".pyc"]


def _get_resource_target(path: Path) -> str:
    return str(Path("lib", "lossexplorer", path.relative_to(ROOT)))


def _list_unused_qt_plugins() -> list[str]:
    """Return the file names to exclude, which also excludes the libraries that only they link."""
    plugin_directory = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    return [
        plugin.name
        for plugin in plugin_directory.glob("*/*")
        if not REQUIRED_QT_PLUGINS.fullmatch(plugin.stem.removeprefix("lib"))
    ]


def _create_executables() -> list[Executable]:
    script = ROOT / "lossexplorer" / "__main__.py"
    if sys.platform != "win32":
        return [Executable(script, target_name="lossexplorer")]
    icon = write_icon(BUILD_DIRECTORY / "app.ico")
    # A Windows GUI executable has no standard streams, so the command line needs a second one.
    return [
        Executable(script, target_name="lossexplorer", icon=icon),
        Executable(script, target_name="Loss Explorer", icon=icon, base="gui"),
    ]


def _get_bundle_options() -> dict[str, Any]:
    properties = plistlib.loads((ROOT / "packaging" / "macos.plist").read_bytes())
    return {
        "bundle_name": MACOS_BUNDLE_NAME,
        "iconfile": str(write_icon(BUILD_DIRECTORY / "app.icns")),
        "plist_items": [*properties.items(), ("CFBundleShortVersionString", __version__)],
    }
