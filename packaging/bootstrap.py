"""Set up Loss Explorer in .venv, then run, test, lint, benchmark or build it.

usage: python3 packaging/bootstrap.py COMMAND

  run [ARGS]           open the app
  test [PYTEST ARGS]   run the tests, with no display; `-m slow` runs the slow ones
  lint                 run ruff, mypy and import-linter
  bench [ARGS]         run the benchmarks
  build                make the download in dist/, and self-test it
"""

# This file must parse on Python 3.9, so that an old interpreter reaches the version check.
import hashlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 15)
ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(SCRIPTS / ("python.exe" if os.name == "nt" else "python"))

COMMAND_STEPS = {
    # -P keeps the working directory, which may hold a user's csv.py, off sys.path.
    "run": [[PYTHON, "-P", "-m", "lossexplorer"]],
    "test": [[PYTHON, "-m", "pytest", "--numprocesses=2", "--dist=worksteal", "-m", "not slow"]],
    "bench": [[PYTHON, "-m", "benchmarks"]],
    "build": [[PYTHON, str(ROOT / "packaging" / "make_download.py")]],
    "lint": [
        [PYTHON, "-m", "ruff", "check"],
        [PYTHON, "-m", "ruff", "format", "--check"],
        [PYTHON, "-m", "mypy"],
        [str(SCRIPTS / "lint-imports")],
    ],
}


def print_diagnostic(message: str) -> None:
    # Standard output belongs to the command, which may be printing JSON.
    print(message, file=sys.stderr, flush=True)


def create_virtual_environment() -> None:
    if not all(importlib.util.find_spec(name) for name in ("venv", "ensurepip")):
        sys.exit(
            "This Python cannot make virtual environments. On Debian or Ubuntu, run: "
            f"sudo apt-get install python3.{sys.version_info[1]}-venv"
        )
    print_diagnostic(f"Making a virtual environment in {VENV}")
    if subprocess.call([sys.executable, "-P", "-m", "venv", "--clear", str(VENV)], stdout=2):
        sys.exit(f"Could not make {VENV}: see the message above.")


def install_dependencies(command: str) -> None:
    """Install the dependencies of `command`, unless its stamp file matches pyproject.toml."""
    stamp_file = VENV / f"installed-for-{command}"
    # An environment is bound to its path and to the Python version that created it.
    origin_file = VENV / "made-in"
    origin = os.fsencode(f"{ROOT} {sys.implementation.cache_tag}")
    if not (os.path.exists(PYTHON) and origin_file.exists() and origin_file.read_bytes() == origin):
        create_virtual_environment()
        origin_file.write_bytes(origin)

    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).digest()
    if stamp_file.exists() and stamp_file.read_bytes() == digest:
        return
    print_diagnostic("Installing Python packages. This takes a minute or two, the first time only.")
    target = "." if command == "run" else f".[{command}]"
    pip_command = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip_command, "--editable", target], cwd=ROOT, stdout=2):
        sys.exit("Could not install the Python packages: see the message above, then try again.")
    for installed_command in ("run", command):
        (VENV / f"installed-for-{installed_command}").write_bytes(digest)


def provide_qt_libraries(window: bool, bundling: bool = False) -> None:
    """Install Qt's missing Linux libraries (as root or if confirmed), or exit with an error."""
    sys.path.insert(0, str(ROOT))
    from lossexplorer.ui.shell import system_check

    platforms = (system_check.get_qt_platforms() if window else []) or ["offscreen"]
    missing_by_platform = [system_check.find_missing_libraries(name) for name in platforms]
    if bundling:  # a bundle includes the libraries of every Qt platform plugin
        library_groups = map(system_check.find_missing_libraries, system_check.REQUIRED_LIBRARIES)
        missing_by_platform = [sorted({library for group in library_groups for library in group})]
    if not all(missing_by_platform):
        return
    missing_libraries = missing_by_platform[0]
    command = system_check.build_install_command(missing_libraries)
    if command and (system_check.is_root() or confirm_command(command)):
        print_diagnostic(f"Installing Qt's system libraries: {command}")
        if subprocess.call(command, shell=True, stdout=2) == 0:
            return
    sys.exit(system_check.format_missing_libraries(missing_libraries))


def confirm_command(command: str) -> bool:
    if not sys.stdin.isatty():
        return False
    print_diagnostic(f"Qt needs some system libraries. Run this now? [y/N]\n  {command}")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        required_version = ".".join(map(str, OLDEST_PYTHON[:2]))
        actual_version = ".".join(map(str, sys.version_info[:2]))
        sys.exit(
            f"Loss Explorer needs Python {required_version} or later, and this is {actual_version}."
        )
    if arguments in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    command = "".join(arguments[:1])
    command_arguments = arguments[1:]
    if command not in COMMAND_STEPS or (command in ("lint", "build") and command_arguments):
        print_diagnostic(__doc__)
        return 2

    runs_without_qt = command == "run" and command_arguments[:1] in (
        ["fit"],
        ["-h"],
        ["--help"],
        ["--version"],
    )
    if sys.platform == "linux" and command != "lint" and not runs_without_qt:
        provide_qt_libraries(window=command == "run", bundling=command == "build")
    install_dependencies(command)
    # The app keeps the user's working directory, so that relative paths resolve.
    working_directory = None if command == "run" else ROOT
    exit_codes = [
        subprocess.call([*step, *command_arguments], cwd=working_directory)
        for step in COMMAND_STEPS[command]
    ]
    return next((code for code in exit_codes if code), 0)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"Could not set up Loss Explorer: {error}")
