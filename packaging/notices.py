"""Collect the license notices of everything in a frozen app."""

import json
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
LICENSE_FILE_NAME = re.compile(r"licen[cs]e|copying|notice|^ofl", re.IGNORECASE)


def list_frozen_modules(library_directory: Path) -> set[str]:
    """Return the top-level module names in the `lib` directory of a frozen app."""
    with zipfile.ZipFile(library_directory / "library.zip") as archive:
        entries = [*archive.namelist(), *(path.name for path in library_directory.iterdir())]
    # freeze_core provides the executable and the standard library's extension modules.
    return {"freeze_core", *(re.split(r"[./]", entry)[0] for entry in entries)}


def write_notices(
    module_names: Collection[str], system_libraries: Collection[Path], output_directory: Path
) -> None:
    """Fill `output_directory` with the notices of these modules and libraries, and an index."""
    shutil.copytree(PACKAGING_DIRECTORY / "licence-texts", output_directory)
    _copy_file(PACKAGING_DIRECTORY.parent / "LICENSE", output_directory / "LossExplorer/LICENSE")
    _copy_file(_find_python_license(), output_directory / "Python/LICENSE.txt")
    index = [f"Python {platform.python_version()}"]
    providers = metadata.packages_distributions()
    distribution_names = {name for module in module_names for name in providers.get(module, [])}
    for name in distribution_names - {"lossexplorer"}:
        distribution = metadata.distribution(name)
        _copy_distribution_notices(distribution, output_directory / name)
        index.append(f"{name} {distribution.version}")
    if system_libraries:
        index += _copy_system_notices(system_libraries, output_directory / "system")
    index.sort(key=str.lower)
    (output_directory / "INDEX.txt").write_text("\n".join(index) + "\n")


def _find_python_license() -> Path:
    directories = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    return next(path for directory in directories for path in directory.glob("LICENSE*"))


def _copy_distribution_notices(distribution: metadata.Distribution, directory: Path) -> None:
    for file in distribution.files or []:
        source = Path(str(file.locate()))
        is_license = LICENSE_FILE_NAME.search(file.name) or ".dist-info/licenses/" in str(file)
        # Some wheels state their terms only in METADATA.
        if (is_license or file.name == "METADATA") and file.suffix not in (".py", ".pyc"):
            _copy_file(source, directory / str(file).split("/", 1)[-1])
        elif file.match("*.dist-info/sboms/*.cyclonedx.json"):
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "CRATES.txt").write_text(_format_crate_notices(source))


def _format_crate_notices(sbom_path: Path) -> str:
    """List the Rust crates that a wheel links statically, from its CycloneDX SBOM."""
    lines = ["This package contains these Rust crates. Their licenses are in ../CRATES.txt.", ""]
    for crate in json.loads(sbom_path.read_bytes())["components"]:
        if crate["scope"] == "required":
            licenses = " AND ".join(entry["expression"] for entry in crate["licenses"])
            authors = crate.get("author", f"the {crate['name']} developers")
            lines.append(f"{crate['name']} {crate['version']}: {licenses}. Copyright {authors}")
    return "\n".join(lines) + "\n"


def _copy_system_notices(libraries: Collection[Path], directory: Path) -> list[str]:
    """Copy the copyright file of each library's Debian package, and return the index entries."""
    if not shutil.which("dpkg-query"):
        raise SystemExit("Build on Debian or Ubuntu: the libraries' licenses come from dpkg.")
    # dpkg may record a file under /lib or /usr/lib. A library that it does not know is an error.
    patterns = [f"*/{path.parent.name}/{path.name}" for path in libraries]
    owners = subprocess.check_output(["dpkg-query", "-S", *patterns], text=True)
    packages = sorted(set(re.findall(r"^([^\s:]+):", owners, re.MULTILINE)))
    for package in packages:
        _copy_file(Path("/usr/share/doc", package, "copyright"), directory / f"{package}.txt")
    shutil.copytree("/usr/share/common-licenses", directory / "common-licenses")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return [f"{package}, from {system}, which publishes its source" for package in packages]


def _copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
