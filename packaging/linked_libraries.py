"""Bundle the Linux system libraries that the frozen app links, so that it needs only glibc.

cx_Freeze leaves every library under /usr/lib to the target system. The app loads no graphics
driver, so it can carry its own libGL, libEGL, libxcb and libwayland.
"""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

GLIBC = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|util))\.so")
LDD_ENTRY = re.compile(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", re.MULTILINE)
PATCHELF = Path(sysconfig.get_path("scripts"), "patchelf")  # a dependency of cx_Freeze


def bundle_system_libraries(app_directory: Path) -> list[Path]:
    """Copy the libraries into `app_directory`/lib, and return their paths on this system."""
    library_directory = app_directory / "lib"
    dependencies = {
        binary: find_system_libraries(binary, app_directory)
        for binary in app_directory.rglob("*.so*")
        if not binary.is_symlink()
    }
    libraries = {name: path for linked in dependencies.values() for name, path in linked.items()}
    for binary, linked in dependencies.items():
        if linked:
            _add_search_path(binary, library_directory)
    for name, path in libraries.items():
        _add_search_path(Path(shutil.copy(path, library_directory / name)), library_directory)
    return list(libraries.values())


def find_system_libraries(binary: Path, app_directory: Path) -> dict[str, Path]:
    """Map the soname of each transitive dependency outside `app_directory` to its path."""
    listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
    libraries = {}
    for name, location in LDD_ENTRY.findall(listing):
        if location == "not found":
            if any(app_directory.rglob(name)):
                continue  # bundled, and resolved through the binary that loads this one
            raise SystemExit(f"{binary} needs {name}: install it, then build again.")
        path = Path(location).resolve()
        if not GLIBC.match(Path(name).name) and not path.is_relative_to(app_directory):
            libraries[name] = path
    return libraries


def _add_search_path(binary: Path, directory: Path) -> None:
    search_path = f"$ORIGIN/{os.path.relpath(directory, binary.parent)}"
    subprocess.run([PATCHELF, "--add-rpath", search_path, binary], check=True)
