"""Freeze the app, archive it for this platform, then extract the archive and self-test it."""

import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from app_icon import write_icon
from freeze import freeze_app
from linked_libraries import bundle_system_libraries
from notices import list_frozen_modules, write_notices

from lossexplorer.ui.shell.system_check import REQUIRED_LIBRARIES
from lossexplorer.version import __version__

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
DIST_DIRECTORY = PACKAGING_DIRECTORY.parent / "dist"
MAX_ARCHIVE_BYTES = 80_000_000
SYSTEM, EXECUTABLE = {
    "linux": ("linux", "LossExplorer/lossexplorer"),
    "win32": ("windows", "LossExplorer/lossexplorer.exe"),
    "darwin": ("macos", "Loss Explorer.app/Contents/MacOS/lossexplorer"),
}[sys.platform]


def build_app(app_directory: Path) -> None:
    freeze_app(app_directory)
    system_libraries = []
    if SYSTEM == "linux":
        system_libraries = bundle_system_libraries(app_directory)
        _check_qt_libraries(app_directory)
        shutil.copytree(PACKAGING_DIRECTORY / "linux", app_directory, dirs_exist_ok=True)
        write_icon(app_directory / "lossexplorer.png")
    contents = app_directory / "Contents/Resources" if SYSTEM == "macos" else app_directory
    write_notices(list_frozen_modules(contents / "lib"), system_libraries, contents / "licences")
    (contents / "frozen_application_license.txt").move_into(contents / "licences")


def _check_qt_libraries(app_directory: Path) -> None:
    required = {name for group in REQUIRED_LIBRARIES.values() for name in group}
    if missing := required - {path.name for path in (app_directory / "lib").iterdir()}:
        sys.exit(f"The app requires {', '.join(sorted(missing))}, which the build did not bundle.")


def create_archive(app_directory: Path) -> Path:
    stem = DIST_DIRECTORY / f"LossExplorer-{__version__}-{SYSTEM}-{platform.machine().lower()}"
    if SYSTEM == "macos":
        # An .app holds symbolic links, which Python's zipfile would turn into copies.
        command = ["ditto", "-c", "-k", "--keepParent", str(app_directory), f"{stem}.zip"]
        subprocess.run(command, check=True)
        return Path(f"{stem}.zip")
    if SYSTEM == "windows":
        return Path(shutil.make_archive(str(stem), "zip", DIST_DIRECTORY, app_directory.name))
    with tarfile.open(f"{stem}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(app_directory, app_directory.name)
    return Path(f"{stem}.tar.gz")


def run_self_test(archive: Path) -> int:
    with tempfile.TemporaryDirectory(prefix="Loss Explorer é ") as directory:
        if SYSTEM == "windows":
            shutil.unpack_archive(archive, directory)
        else:
            subprocess.run(["tar", "-xf", archive, "-C", directory], check=True)
        return subprocess.call([Path(directory, EXECUTABLE), "--self-test"], cwd=directory)


def main() -> int:
    app_directory = DIST_DIRECTORY / Path(EXECUTABLE).parts[0]
    build_app(app_directory)
    archive = create_archive(app_directory)
    size = archive.stat().st_size
    print(f"{archive}: {size / 1e6:.1f} MB", flush=True)
    if size > MAX_ARCHIVE_BYTES:
        sys.exit(f"The archive exceeds the limit of {MAX_ARCHIVE_BYTES / 1e6:.0f} MB.")
    return run_self_test(archive)


if __name__ == "__main__":
    sys.exit(main())
