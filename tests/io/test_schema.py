"""Every released key keeps its name, its meaning and its value.

The golden files were saved by the releases that introduced formats 1 and 2. Never regenerate them.
"""

import json

import pytest
from msgspec import NODEFAULT, Struct, structs
from msgspec.json import decode

from lossexplorer.experiment.scaler import StandardScaler
from lossexplorer.experiment.settings import Settings
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io import records, schema
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.lossx_file import decode_lossx_file
from lossexplorer.io.scene_file import save_scene
from lossexplorer.lessons.lesson import LessonTask
from tests.support.paths import DATA_DIRECTORY

GOLDEN_FILES = {
    (version, file_type): DATA_DIRECTORY / f"format-{version}-{file_type}-all-keys.lossx"
    for version in (1, 2)
    for file_type in ("scene", "lesson")
}


def flatten_json(value, path="$"):
    """Yield the JSON path and the value of each leaf."""
    if isinstance(value, dict | list) and value:
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten_json(child, f"{path}.{key}")
    else:
        yield path, value


def find_nondefault_keys(value):
    if isinstance(value, list):
        for item in value:
            yield from find_nondefault_keys(item)
    elif isinstance(value, Struct):
        for field in structs.fields(value):
            has_factory = field.default_factory is not NODEFAULT
            default = field.default_factory() if has_factory else field.default
            child = getattr(value, field.name)
            if child != default:
                yield type(value), field.name
                yield from find_nondefault_keys(child)


@pytest.mark.parametrize("golden_path", GOLDEN_FILES.values(), ids=lambda path: path.stem)
def test_golden_file_keeps_every_value_when_saved_again(golden_path, tmp_path):
    scene, view_options, lesson = decode_lossx_file(golden_path.read_bytes())
    output_path = tmp_path / "saved.lossx"
    if lesson:
        save_lesson(output_path, lesson)
    else:
        save_scene(output_path, scene, view_options)
    expected = dict(flatten_json(json.loads(golden_path.read_bytes())))
    actual = dict(flatten_json(json.loads(output_path.read_bytes())))
    expected["$.version"] = schema.FORMAT_VERSION
    assert {path: actual.get(path) for path in expected} == expected


def test_golden_files_set_every_key_to_a_nondefault_value():
    record_types = [schema.FileRecord, schema.StepRecord, *schema.Record.__subclasses__()]
    expected = {
        (record_type, key) for record_type in record_types for key in record_type.__struct_fields__
    }
    files = [decode(path.read_bytes(), type=schema.FileRecord) for path in GOLDEN_FILES.values()]
    assert set(find_nondefault_keys(files)) == expected


def test_boolean_view_keys_set_their_own_options():
    """A round trip cannot detect two swapped keys that hold the same value."""
    expected_options = {
        "bold": ViewOptions(uses_bold_curves=True),
        "bits": ViewOptions(uses_bits=True),
        "pulls": ViewOptions(shows_gradient_magnitudes=True),
        "polar": ViewOptions(uses_polar_slice=True),
        "three_ways": ViewOptions(shows_log_loss_stability=True),
        "on_test": ViewOptions(uses_test_split=True),
        "truth": ViewOptions(shows_bayes_boundary=True),
        "other_samples": ViewOptions(shows_resampled_fits=True),
        "pull_curve": ViewOptions(shows_gradient_curve=True),
        "learnt_space": ViewOptions(shows_hidden_space=True),
    }
    for key, options in expected_options.items():
        record = schema.ViewRecord(**{key: True})
        assert records.decode_view_options(record) == options
        assert records.encode_view_options(options) == record


def test_omitted_keys_have_the_domain_defaults():
    assert records.decode_view_options(schema.ViewRecord()) == ViewOptions()
    assert records.decode_settings(schema.SettingsRecord()) == Settings()
    assert records.decode_scaler(schema.UnitsRecord()) == StandardScaler()
    assert records.decode_task(schema.TaskRecord("errors")) == LessonTask("errors")
