"""Diagnose why the window cannot open, before Qt aborts with a misleading message.

The bootstrap script shares this module, so it imports only the standard library.
"""

import ctypes
import os
import shutil
import socket
import sys
import threading

_DISPLAY_TIMEOUT_SECONDS = 5.0

_INSTALL_COMMANDS = (
    ("apt-get", "install", "-y"),
    ("dnf", "install", "-y"),
    ("pacman", "-S", "--needed", "--noconfirm"),
)
# Qt platform ("" for all platforms) -> library -> its package for each of `_INSTALL_COMMANDS`.
REQUIRED_LIBRARIES: dict[str, dict[str, tuple[str, str, str]]] = {
    "": {
        "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
        "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
        "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
        "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
        "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
        "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    },
    "xcb": {
        "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
        "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
        "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
        "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
        "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
        "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
        "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
        "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
        "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    },
    "wayland": {
        "libwayland-client.so.0": ("libwayland-client0", "libwayland-client", "wayland"),
        "libwayland-cursor.so.0": ("libwayland-cursor0", "libwayland-cursor", "wayland"),
    },
}


def find_startup_error() -> str | None:
    """Return a one-sentence reason why the window cannot open, or None if it can."""
    if sys.platform != "linux":
        return None
    reasons = []
    for platform in get_qt_platforms():
        missing = find_missing_libraries(platform)
        reason = format_missing_libraries(missing) if missing else _find_display_error(platform)
        if reason is None:
            return None
        reasons.append(reason)
    if reasons:
        return reasons[0]
    return "There is no display for the window: use a desktop, ssh -X, or `lossexplorer fit`."


def get_qt_platforms() -> list[str]:
    """Return the platforms that Qt will try, in order, omitting xcb if DISPLAY is unset."""
    session_type = os.environ.get("XDG_SESSION_TYPE")
    is_wayland = os.environ.get("WAYLAND_DISPLAY") or session_type == "wayland"
    requested_platforms = os.environ.get("QT_QPA_PLATFORM") or (
        "wayland;xcb" if is_wayland else "xcb"
    )
    names = [entry.partition(":")[0].lower() for entry in requested_platforms.split(";") if entry]
    names = ["wayland" if name.startswith("wayland") else name for name in names]
    return [name for name in names if name != "xcb" or os.environ.get("DISPLAY")]


def find_missing_libraries(platform: str) -> list[str]:
    """Return the Linux libraries that Qt requires on `platform` and that fail to load."""
    # A frozen executable's directory is first on the loader's path, so bundled libraries count.
    missing = []
    for library in REQUIRED_LIBRARIES[""] | REQUIRED_LIBRARIES.get(platform, {}):
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(library)
    return missing


def build_install_command(libraries: list[str]) -> str | None:
    """Return the command that installs `libraries`, or None if the package manager is unknown."""
    packages = {name: row for group in REQUIRED_LIBRARIES.values() for name, row in group.items()}
    sudo = "" if is_root() else "sudo "
    for installer_index, installer in enumerate(_INSTALL_COMMANDS):
        if shutil.which(installer[0]):
            names = dict.fromkeys(packages[library][installer_index] for library in libraries)
            update_command = f"{sudo}apt-get update && " if installer[0] == "apt-get" else ""
            return update_command + sudo + " ".join([*installer, *names])
    return None


def format_missing_libraries(libraries: list[str]) -> str:
    command = build_install_command(libraries)
    remedy = f"run: {command}" if command else "use your system's package manager."
    pronoun = "it" if len(libraries) == 1 else "them"
    return f"Qt needs {', '.join(libraries)}; to install {pronoun}, {remedy}"


def is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


def _find_display_error(platform: str) -> str | None:
    if platform == "xcb":
        variable = "DISPLAY"
        name = os.environ["DISPLAY"]
        is_reachable = _can_connect_to_x11(name)
    elif platform == "wayland" and "WAYLAND_SOCKET" not in os.environ:
        variable = "WAYLAND_DISPLAY"
        name = os.environ.get("WAYLAND_DISPLAY") or "wayland-0"
        is_reachable = _can_connect_to_wayland(name)
    else:
        return None
    if is_reachable:
        return None
    return f"The display {name!r} does not answer: check {variable}, or use `lossexplorer fit`."


def _can_connect_to_x11(name: str) -> bool:
    """Return whether the X11 display `name` accepts a connection, including authorization."""
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connected = threading.Event()

    def connect() -> None:
        # The connection stays open: a bare X server resets when its last client disconnects, and
        # Qt's connection would fail during the reset.
        connection = ctypes.c_void_p(xcb.xcb_connect(os.fsencode(name), None))
        if not xcb.xcb_connection_has_error(connection):
            connected.set()

    thread = threading.Thread(target=connect, daemon=True)  # `xcb_connect` has no timeout.
    thread.start()
    thread.join(_DISPLAY_TIMEOUT_SECONDS)
    return connected.is_set()


def _can_connect_to_wayland(name: str) -> bool:
    if sys.platform == "win32":
        return False
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_DISPLAY_TIMEOUT_SECONDS)
        try:
            connection.connect(os.path.join(os.environ.get("XDG_RUNTIME_DIR", ""), name))
        except OSError:
            return False
    return True
