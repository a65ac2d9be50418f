"""Figures and the window run in a subprocess, and leave the calling program unchanged."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import lossexplorer
from lossexplorer.api import qt_process
from lossexplorer.io.lossx_file import decode_lossx_file

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or POSIX signals")
PREAMBLE = """
import os, sys, lossexplorer
fit = lossexplorer.fit("overlap", optimizer="exact")
"""


def run_script(source, working_directory=None, **variables):
    """Run `source` with no display, and fail on any warning or output to standard error."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if "DISPLAY" not in name and name not in ("QT_QPA_PLATFORM", "XDG_SESSION_TYPE")
    }
    result = subprocess.run(
        [sys.executable, "-P", "-W", "error", "-c", PREAMBLE + source],
        env=environment | variables,
        cwd=working_directory,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.stderr == ""
    assert result.returncode == 0


def test_figure_leaves_modules_locale_and_environment_unchanged():
    run_script("""
import locale
def get_state():
    return locale.setlocale(locale.LC_ALL), dict(os.environ), sys.getswitchinterval()
state = get_state()
fit.history, repr(lossexplorer.compare("overlap", losses=["log"], optimizer="exact"))
assert fit._repr_png_().startswith(b"\\x89PNG")
assert "PySide6" not in sys.modules
assert get_state() == state
""")


def test_matplotlib_show_returns_after_figure():
    run_script("""
import warnings
fit.figure("data")
import matplotlib.pyplot as plt
plt.plot([0, 1])
with warnings.catch_warnings(action="ignore"):  # with no display, the backend is not interactive
    plt.show()
""")


def test_figure_ignores_qt_binding_variable_and_working_directory(tmp_path):
    for name in ("csv", "json", "typing"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    run_script("fit.figure('data')", tmp_path, PYQTGRAPH_QT_LIB="PyQt5")


def test_figures_are_saved_from_concurrent_threads(tmp_path):
    figure = lossexplorer.fit("overlap").figure("data", title="Threads")
    paths = [tmp_path / f"{index}.svg" for index in range(4)]
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(figure.save, paths))
    assert all(">Threads<" in path.read_text("utf-8") for path in paths)


@posix_only
def test_forked_child_and_parent_both_render():
    run_script("""
import warnings
expected = fit.figure("data")._repr_png_()
with warnings.catch_warnings(action="ignore"):  # BLAS may have started threads
    child_id = os.fork()
assert fit.figure("data")._repr_png_() == expected
if child_id:
    assert os.waitpid(child_id, 0)[1] == 0
    assert fit.figure("data")._repr_png_() == expected
""")


@posix_only
def test_interrupt_raises_and_next_figure_is_correct():
    run_script("""
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
network = lossexplorer.fit("moons", features="network", steps=1000)
expected = fit.figure("data")._repr_png_()
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    network.figure("penalty")
except KeyboardInterrupt:
    assert fit.figure("data")._repr_png_() == expected
else:
    sys.exit("The figure finished before the interrupt.")
""")


def test_crashed_subprocess_raises_runtime_error(monkeypatch):
    monkeypatch.setattr(qt_process, "_SERVER_SOURCE", "raise SystemExit(7)")
    with pytest.raises(RuntimeError, match="subprocess exited"):
        lossexplorer.fit("overlap").show()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_show_without_display_raises_runtime_error():
    run_script("""
try:
    fit.show()
except RuntimeError as error:
    assert "no display" in str(error)
else:
    sys.exit("show() did not raise.")
""")


def test_show_passes_the_fit_and_returns_while_the_window_is_open(monkeypatch, tmp_path):
    scene_path = tmp_path / "scene.lossx"
    server_source = f"""
import os, pathlib, time
from lossexplorer.ui.shell import request_server
def record_request(request):
    path = pathlib.Path({str(scene_path)!r})
    path.with_suffix(".pid").write_text(str(os.getpid()))
    path.with_suffix(".part").write_bytes(request.scene_file)
    path.with_suffix(".part").rename(path)
    time.sleep(600)
request_server._open_window = record_request
request_server.serve_requests()
"""
    monkeypatch.setattr(qt_process, "_SERVER_SOURCE", server_source)
    fit = lossexplorer.fit("overlap", optimizer="exact")
    fit.show()
    deadline = time.monotonic() + 30
    while not scene_path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    os.kill(int(scene_path.with_suffix(".pid").read_text()), signal.SIGTERM)
    scene = decode_lossx_file(scene_path.read_bytes())[0]
    assert scene.warm_start_theta.tolist() == [*fit.weights, fit.bias]
