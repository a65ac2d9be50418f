"""Startup diagnostics, tested against local mock display servers."""

import socket
import struct
import sys
import threading

import pytest

from lossexplorer.ui.shell import system_check
from lossexplorer.ui.shell.system_check import REQUIRED_LIBRARIES, find_startup_error

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is checked")

MISSING_LIBRARIES = {"libabsent.so.9": ("absent-deb", "absent-rpm", "absent-arch")}


@pytest.fixture(autouse=True)
def headless_environment(monkeypatch, tmp_path):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_SESSION_TYPE", "tty")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("XAUTHORITY", str(tmp_path / "none"))
    # The xcb and Wayland libraries may be missing on a test machine.
    monkeypatch.setitem(REQUIRED_LIBRARIES, "xcb", {})
    monkeypatch.setitem(REQUIRED_LIBRARIES, "wayland", {})


@pytest.fixture
def x_socket(monkeypatch):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DISPLAY", f"127.0.0.1:{server.getsockname()[1] - 6000}")
        yield server


@pytest.fixture
def x_server(x_socket):
    """Accept one client with the minimal valid X11 setup reply."""
    clients = []

    def accept_handshake():
        client, _ = x_socket.accept()
        clients.append(client)
        client.recv(12)
        setup = struct.pack("=4I2HB11x", 0, 1 << 21, (1 << 21) - 1, 0, 0, 65535, 1) + bytes(40)
        client.sendall(struct.pack("=BxHHH", 1, 11, 0, len(setup) // 4) + setup)

    x_socket.listen()
    thread = threading.Thread(target=accept_handshake, daemon=True)
    thread.start()
    yield
    thread.join(5)
    clients[0].close()


@pytest.mark.parametrize("platform", ["", "xcb"])
def test_missing_display_is_reported(monkeypatch, platform):
    monkeypatch.setenv("QT_QPA_PLATFORM", platform)
    assert "no display" in find_startup_error()


@pytest.mark.parametrize("platform", ["offscreen", "offscreen:fontengine=freetype", "xcb;minimal"])
def test_offscreen_platform_needs_no_display_or_libraries(monkeypatch, platform):
    monkeypatch.setenv("QT_QPA_PLATFORM", platform)
    monkeypatch.setitem(REQUIRED_LIBRARIES, "xcb", MISSING_LIBRARIES)
    assert find_startup_error() is None


def test_responsive_display_passes_check(x_server):
    assert find_startup_error() is None


def test_refused_display_connection_is_reported(x_socket):
    assert "does not answer: check DISPLAY" in find_startup_error()


def test_unresponsive_display_times_out(x_socket, monkeypatch):
    x_socket.listen()
    monkeypatch.setattr(system_check, "_DISPLAY_TIMEOUT_SECONDS", 0.05)
    assert "does not answer" in find_startup_error()


def test_wayland_requires_only_wayland_socket(monkeypatch, tmp_path):
    monkeypatch.setenv("WAYLAND_DISPLAY", "w")
    assert "check WAYLAND_DISPLAY" in find_startup_error()
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "w"))
        server.listen()
        assert find_startup_error() is None


def test_unavailable_wayland_display_falls_back_to_x11(monkeypatch, x_server):
    monkeypatch.setenv("WAYLAND_DISPLAY", "w")
    assert find_startup_error() is None


@pytest.mark.parametrize(
    ("installer", "expected_suffix"),
    [
        ("apt-get", "sudo apt-get update && sudo apt-get install -y absent-deb"),
        ("dnf", "sudo dnf install -y absent-rpm"),
        ("pacman", "sudo pacman -S --needed --noconfirm absent-arch"),
        ("other", "package manager."),
    ],
)
def test_missing_library_error_includes_install_command(
    monkeypatch, tmp_path, x_socket, installer, expected_suffix
):
    (tmp_path / installer).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setitem(REQUIRED_LIBRARIES, "xcb", MISSING_LIBRARIES)
    assert find_startup_error().startswith("Qt needs libabsent.so.9;")
    assert find_startup_error().endswith(expected_suffix)
