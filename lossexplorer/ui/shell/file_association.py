"""Associate .lossx files with this installation, in the current user's Windows registry."""

import ctypes
import sys
import winreg
from contextlib import suppress
from pathlib import Path
from subprocess import list2cmdline

from lossexplorer.io.loading import SCENE_SUFFIX

assert sys.platform == "win32"  # On other platforms, mypy skips the rest of the module.

CLASSES_KEY = r"Software\Classes"
PROG_ID = "LossExplorer.Scene"
_OPEN_COMMAND_KEY = rf"{PROG_ID}\shell\open\command"
_SHCNE_ASSOCCHANGED = 0x08000000


def is_associated() -> bool:
    """Return whether .lossx files open with this installation."""
    return (_read_registry_value(SCENE_SUFFIX), _read_registry_value(_OPEN_COMMAND_KEY)) == (
        PROG_ID,
        _build_open_command(),
    )


def set_file_association(*, enabled: bool) -> None:
    if enabled:
        values = {
            SCENE_SUFFIX: PROG_ID,
            PROG_ID: "Loss Explorer file",
            _OPEN_COMMAND_KEY: _build_open_command(),
        }
        for key, value in values.items():
            winreg.SetValue(winreg.HKEY_CURRENT_USER, rf"{CLASSES_KEY}\{key}", winreg.REG_SZ, value)
    else:
        keys = [_OPEN_COMMAND_KEY, rf"{PROG_ID}\shell\open", rf"{PROG_ID}\shell", PROG_ID]
        if _read_registry_value(SCENE_SUFFIX) == PROG_ID:
            keys.append(SCENE_SUFFIX)
        for key in keys:
            with suppress(OSError):  # The key is already deleted, or Windows has added subkeys.
                winreg.DeleteKey(winreg.HKEY_CURRENT_USER, rf"{CLASSES_KEY}\{key}")
    ctypes.windll.shell32.SHChangeNotify(_SHCNE_ASSOCCHANGED, 0, None, None)


def _build_open_command() -> str:
    directory = Path(sys.executable).parent
    is_frozen = getattr(sys, "frozen", False)
    command = ["Loss Explorer.exe"] if is_frozen else ["pythonw.exe", "-P", "-m", "lossexplorer"]
    return f'"{directory / command[0]}" {list2cmdline([*command[1:], "--no-console"])} "%1"'


def _read_registry_value(key: str) -> str:
    try:
        return winreg.QueryValue(winreg.HKEY_CURRENT_USER, rf"{CLASSES_KEY}\{key}")
    except OSError:
        return ""
