"""The command line under unusual streams, signals, variables and working directories."""

import ctypes
import os
import signal
import subprocess
import sys
import time

import pytest

from lossexplorer.ui.state.task_runner import limit_malloc_arenas

COMMAND = [sys.executable, "-m", "lossexplorer"]
PRINTING_ARGUMENTS = [["--help"], ["lessons"], ["fit", "overlap", "--json"]]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux devices and signals")


@linux_only
@pytest.mark.parametrize("arguments", PRINTING_ARGUMENTS)
def test_closed_pipe_exits_silently(arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        result = subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=subprocess.PIPE)
    assert result.returncode == 141
    assert result.stderr == b""


@linux_only
@pytest.mark.parametrize("arguments", PRINTING_ARGUMENTS)
def test_full_output_device_is_reported_in_one_line(arguments):
    with open("/dev/full", "wb") as device:
        result = subprocess.run([*COMMAND, *arguments], stdout=device, stderr=subprocess.PIPE)
    expected = b"lossexplorer: Could not write to standard output: No space left on device.\n"
    assert result.returncode == 1
    assert result.stderr == expected


@linux_only
def test_full_error_device_keeps_the_exit_code():
    with open("/dev/full", "wb") as device:
        assert subprocess.run([*COMMAND, "fit", "absent.csv"], stderr=device).returncode == 2


def test_render_ignores_qt_binding_variable_and_working_directory(tmp_path):
    for name in ("csv", "json", "typing", "numpy"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    environment = os.environ | {"PYQTGRAPH_QT_LIB": "PyQt5"}
    arguments = ["render", "penguins", "-o", "figure.png"]
    subprocess.run([*COMMAND, *arguments], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


@linux_only
def test_interrupt_terminates_render_without_a_crash(tmp_path):
    scene_path = tmp_path / "scene.lossx"
    arguments = ["render", "moons", "--features", "network", "--view", "penalty"]
    arguments += ["--save", scene_path, "-o", tmp_path / "figure.png"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE) as process:
        while not scene_path.exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGINT


def test_libc_without_mallopt_is_supported(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    requested_libraries = []
    monkeypatch.setattr(ctypes, "CDLL", requested_libraries.append)  # returns no symbols
    limit_malloc_arenas()
    assert requested_libraries == [None]


@linux_only
def test_deleted_working_directory_is_supported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert subprocess.check_output([*COMMAND, "--version"]).startswith(b"Loss Explorer")
