"""Files in the application bundle: icons, license notices and the desktop entry."""

import configparser
import importlib
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy
import pytest
from PySide6.QtGui import QImage

from tests.support.paths import REPOSITORY_ROOT

PACKAGING_DIRECTORY = REPOSITORY_ROOT / "packaging"


@pytest.fixture(autouse=True)
def packaging_import_path(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGING_DIRECTORY)


@pytest.mark.parametrize(("suffix", "expected_size"), [("png", 256), ("ico", 256), ("icns", 1024)])
def test_icon_has_expected_size_and_transparent_corners(tmp_path, suffix, expected_size):
    path = importlib.import_module("app_icon").write_icon(tmp_path / f"app.{suffix}")
    image = QImage(str(path))
    assert (image.width(), image.height()) == (expected_size, expected_size)
    assert image.pixelColor(0, 0).alpha() == 0
    assert image.pixelColor(expected_size // 2, expected_size // 8).alpha() == 255


def test_notices_cover_only_bundled_packages(tmp_path):
    directory = tmp_path / "licenses"
    importlib.import_module("notices").write_notices({"numpy", "python_calamine"}, [], directory)
    index = (directory / "INDEX.txt").read_text()
    assert f"numpy {numpy.__version__}" in index
    assert "pytest" not in index
    assert any(
        b"NumPy Developers" in path.read_bytes() for path in directory.glob("numpy/**/LIC*.txt")
    )
    assert b"Python Software Foundation" in (directory / "Python/LICENSE.txt").read_bytes()
    crates = (directory / "python-calamine/CRATES.txt").read_text("utf-8")
    assert re.search(r"^calamine [\d.]+: MIT\. Copyright ", crates, re.MULTILINE)


@pytest.mark.skipif(sys.platform != "linux", reason="desktop entries are for Linux")
def test_desktop_entry_launches_from_directory_with_special_characters(tmp_path):
    directory = shutil.copytree(PACKAGING_DIRECTORY / "linux", tmp_path / "l'été & 100% $x")
    (directory / "lossexplorer").symlink_to(shutil.which("pwd"))
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    subprocess.run(["sh", directory / "add-to-menu.sh"], env=environment, check=True)
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(tmp_path / "applications/lossexplorer.desktop", encoding="utf-8")
    entry = parser["Desktop Entry"]
    command = entry["Exec"].removesuffix(" --no-console %f").split()
    assert subprocess.check_output(command, cwd=entry["Path"], text=True) == f"{directory}\n"
    assert entry["Icon"] == str(directory / "lossexplorer.png")
    mime_type = ElementTree.parse(tmp_path / "mime/packages/lossexplorer.xml").getroot()[0]
    assert entry["MimeType"] == mime_type.get("type") + ";"
    assert mime_type.find("{*}glob").get("pattern") == "*.lossx"
