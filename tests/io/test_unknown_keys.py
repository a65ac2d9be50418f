"""Unknown keys in a .lossx file are rejected with their name and JSON path."""

import json

import pytest

from lossexplorer.cli import main
from lossexplorer.core.errors import InputError
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lossx_file
from tests.support.paths import DATA_DIRECTORY

FORMAT_2_LESSON = DATA_DIRECTORY / "format-2-lesson.lossx"


def iterate_objects(value, path="$"):
    if isinstance(value, dict):
        yield path, value
        for key, child in value.items():
            yield from iterate_objects(child, f"{path}.{key}")
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from iterate_objects(child, f"{path}[{index}]")


@pytest.mark.parametrize("name", ["format-1.lossx", "format-1-lesson.lossx", FORMAT_2_LESSON.name])
def test_unknown_key_in_any_object_is_rejected_by_name_and_path(name, tmp_path):
    open_lossx_file(DATA_DIRECTORY / name)
    document = json.loads((DATA_DIRECTORY / name).read_bytes())
    path = tmp_path / name
    for json_path, json_object in iterate_objects(document):
        json_object["misspelled"] = 1
        path.write_text(json.dumps(document))
        del json_object["misspelled"]
        with pytest.raises(InputError, match="unknown field `misspelled`") as error:
            open_lossx_file(path)
        assert json_path == "$" or f"`{json_path}`" in str(error.value)


def test_misspelled_tools_key_does_not_allow_every_tool(tmp_path, capsys):
    path = tmp_path / "lesson.lossx"
    path.write_bytes(FORMAT_2_LESSON.read_bytes().replace(b'"tools"', b'"tool"'))
    assert main(["fit", str(path)]) == 2
    assert "`tool` - at `$.lesson.steps[0].task`" in capsys.readouterr().err


def test_released_format_2_file_keeps_every_value(tmp_path):
    path = tmp_path / "lesson.lossx"
    save_lesson(path, open_lossx_file(FORMAT_2_LESSON).lesson)
    assert json.loads(path.read_bytes()) == json.loads(FORMAT_2_LESSON.read_bytes())
