"""Saving is atomic and overwrites only files of the same type."""

import os
import shutil
import subprocess
import sys

import pytest

import lossexplorer
from lossexplorer.cli import main
from lossexplorer.io.bundled_resources import get_resource_path
from lossexplorer.io.filesystem import write_file

INTERRUPTED_SAVE_SCRIPT = """
import os, pathlib, sys
from lossexplorer.io.filesystem import write_file
write_file(pathlib.Path(sys.argv[1]), (os._exit(1) for _ in range(1)))
"""


def test_save_does_not_overwrite_table_or_lesson(tmp_path, capsys):
    table = tmp_path / "x.csv"
    table.write_text("a,b,class\n1,2,x\n3,5,y\n4,4,y")
    lesson = shutil.copy(get_resource_path("lessons/hinge.lossx"), tmp_path / "week.lossx")
    for path, expected_message in ((table, "not a Loss Explorer file"), (lesson, "holds a lesson")):
        original_contents = path.read_bytes()
        assert main(["fit", str(path), "--save", str(path)]) == 2
        assert expected_message in capsys.readouterr().err
        with pytest.raises(lossexplorer.InputError, match=expected_message):
            lossexplorer.fit("moons").save(path)
        assert path.read_bytes() == original_contents


def test_scene_overwrites_scene_or_empty_file(tmp_path):
    path = tmp_path / "a.lossx"
    path.touch()
    for name in ("moons", "five"):
        assert main(["fit", name, "--optimizer", "exact", "--save", str(path)]) == 0
    assert lossexplorer.fit(path).n == 100


def test_save_removes_stale_temporary_files(tmp_path):
    for name in ("a", "b"):
        subprocess.run(
            [sys.executable, "-c", INTERRUPTED_SAVE_SCRIPT, tmp_path / name], check=False
        )
    assert len(list(tmp_path.iterdir())) == 2
    write_file(tmp_path / "a", [b"whole"])
    (recent_temporary_file,) = tmp_path.glob(".*")
    os.utime(recent_temporary_file, (0, 0))
    write_file(tmp_path / "a", [b"whole"])
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere an open file can be replaced")
def test_save_over_locked_file_reports_other_program(tmp_path):
    path = tmp_path / "marks.csv"
    path.write_bytes(b"old")
    with path.open("rb"), pytest.raises(lossexplorer.InputError, match="open in another program"):
        write_file(path, [b"new"])
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"old"]
    write_file(path, [b"new"])
    assert path.read_bytes() == b"new"
