"""The bootstrap script installs once, forwards commands and reports missing requirements."""

import importlib.util
import io
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from lossexplorer.ui.shell import system_check
from tests.support.paths import REPOSITORY_ROOT

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs libraries")


def load_bootstrap_script(directory, monkeypatch):
    """Load the script from a project copy in `directory`, with `subprocess.call` stubbed."""
    (directory / "packaging").mkdir(parents=True, exist_ok=True)
    shutil.copy(REPOSITORY_ROOT / "pyproject.toml", directory)
    path = shutil.copy(REPOSITORY_ROOT / "packaging/bootstrap.py", directory / "packaging")
    spec = importlib.util.spec_from_file_location("bootstrap", path)
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    script.calls = []
    script.failing_arguments = set()

    def record_call(command, **options):
        script.calls.append(command)
        if "venv" in command:
            shutil.rmtree(script.VENV, ignore_errors=True)
            script.SCRIPTS.mkdir(parents=True)
            Path(script.PYTHON).touch()
        return 3 if script.failing_arguments.intersection(command) else 0

    monkeypatch.setattr(subprocess, "call", record_call)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    return script


@pytest.fixture
def script(tmp_path, monkeypatch):
    return load_bootstrap_script(tmp_path / "project", monkeypatch)


def run_and_list_modules(script, *arguments):
    script.calls.clear()
    assert script.main(list(arguments)) == 0
    return [command[command.index("-m") + 1] for command in script.calls]


def test_packages_are_reinstalled_only_when_pyproject_changes(script):
    assert run_and_list_modules(script, "run") == ["venv", "pip", "lossexplorer"]
    assert run_and_list_modules(script, "run") == ["lossexplorer"]
    assert run_and_list_modules(script, "test") == ["pip", "pytest"]
    assert script.calls[0][-1] == ".[test]"
    (script.ROOT / "pyproject.toml").write_text("changed")
    assert run_and_list_modules(script, "bench") == ["pip", "benchmarks"]
    assert run_and_list_modules(script, "run") == ["lossexplorer"]


def test_moved_project_recreates_environment(script, tmp_path, monkeypatch):
    script.main(["run"])
    moved_script = load_bootstrap_script(script.ROOT.rename(tmp_path / "moved"), monkeypatch)
    assert run_and_list_modules(moved_script, "run") == ["venv", "pip", "lossexplorer"]


def test_environment_of_another_python_version_is_recreated(script, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys.implementation, "cache_tag", "cpython-311")
        script.main(["run"])
    assert run_and_list_modules(script, "run") == ["venv", "pip", "lossexplorer"]


def test_commands_exclude_working_directory_from_import_path(script):
    script.main(["run"])
    venv_command, _, app_command = script.calls
    assert venv_command[1] == app_command[1] == "-P"


def test_failed_install_is_retried(script):
    script.failing_arguments = {"pip"}
    with pytest.raises(SystemExit, match="Could not install"):
        script.main(["run"])
    script.failing_arguments = set()
    assert run_and_list_modules(script, "run") == ["pip", "lossexplorer"]


def test_arguments_and_exit_code_are_forwarded_without_output(script, capsys):
    script.failing_arguments = {"lossexplorer"}
    assert script.main(["run", "fit", "my file.csv", "--json"]) == 3
    assert script.calls[-1][4:] == ["fit", "my file.csv", "--json"]
    assert capsys.readouterr().out == ""


def test_lint_runs_all_checks_and_propagates_failure(script):
    script.failing_arguments = {"format"}
    assert script.main(["lint"]) == 3
    assert script.calls[-1][0].endswith("lint-imports")


def test_unsupported_python_reports_required_version(script):
    script.OLDEST_PYTHON = (3, 99)
    with pytest.raises(SystemExit, match=r"needs Python 3\.99 or later"):
        script.main(["run"])


def test_missing_venv_module_reports_package_to_install(script, monkeypatch):
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    with pytest.raises(SystemExit, match=r"apt-get install python3\.\d+-venv"):
        script.main(["run"])


@linux_only
@pytest.mark.parametrize(
    ("user_id", "is_terminal", "answer", "should_install"),
    [
        (0, False, "", True),
        (1, True, "y\n", True),
        (1, True, "\n", False),
        (1, False, "y\n", False),
    ],
)
def test_libraries_are_installed_only_as_root_or_with_consent(
    script, monkeypatch, user_id, is_terminal, answer, should_install
):
    stdin = io.StringIO(answer)
    stdin.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdin", stdin)
    monkeypatch.setattr("os.geteuid", lambda: user_id)
    monkeypatch.setattr(shutil, "which", lambda name: name == "apt-get")
    monkeypatch.setitem(system_check.REQUIRED_LIBRARIES, "", {"libabsent.so.9": ("absent",) * 3})
    if should_install:
        assert script.main(["test"]) == 0
        assert script.calls[0].endswith("apt-get install -y absent")
    else:
        with pytest.raises(SystemExit, match="sudo apt-get install -y absent"):
            script.main(["test"])
        assert script.calls == []


@linux_only
def test_library_check_requires_only_standard_library():
    code = "import bootstrap; bootstrap.provide_qt_libraries(window=False)"
    process = subprocess.run([sys.executable, "-S", "-c", code], cwd=REPOSITORY_ROOT / "packaging")
    assert process.returncode == 0


def test_build_installs_build_extra_and_propagates_failure(script, monkeypatch):
    monkeypatch.setattr(system_check, "find_missing_libraries", lambda platform: [])
    script.failing_arguments = {str(script.ROOT / "packaging" / "make_download.py")}
    assert script.main(["build"]) == 3
    assert script.calls[-2][-1] == ".[build]"


@linux_only
def test_build_requires_libraries_of_every_qt_platform(script, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setitem(
        system_check.REQUIRED_LIBRARIES, "wayland", {"libabsent.so.9": ("absent",) * 3}
    )
    with pytest.raises(SystemExit, match=r"libabsent\.so\.9"):
        script.main(["build"])


def test_unknown_command_prints_usage(script, capsys):
    assert script.main(["start"]) == 2
    assert "usage:" in capsys.readouterr().err
    assert script.calls == []


def test_wheel_configuration_lists_every_package():
    pyproject = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    package_names = {
        ".".join(path.parent.relative_to(REPOSITORY_ROOT).parts)
        for path in REPOSITORY_ROOT.glob("lossexplorer/**/__init__.py")
    }
    assert set(pyproject["tool"]["setuptools"]["packages"]) == package_names | {
        "lossexplorer.resources"
    }
