"""Saving and loading scenes, including damaged files and format 1."""

import errno
import json
import os
from copy import replace

import numpy as np
import pytest

from lossexplorer.core.errors import InputError
from lossexplorer.core.losses import find_loss
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import open_lossx_file
from lossexplorer.io.lossx_file import decode_lossx_file
from lossexplorer.io.scene_file import save_scene
from tests.support.paths import DATA_DIRECTORY, REPOSITORY_ROOT

FORMAT_1_PATH = DATA_DIRECTORY / "format-1.lossx"


def test_scene_round_trip_is_bit_exact(make_scene, tmp_path):
    data = make_scene("three", size=4500).data
    data = replace(data, points=data.points * (1e-9, 1e9), class_names=("<b>x", "=1+1", 'a"b\né'))
    scene = make_scene().with_table(data, "t.csv").with_test_split(0.3)
    scene = scene.with_settings(
        loss="(1-m)^2", l1=1 / 3, class_weight=(1.0, 0.1, 3.0), features="rbf"
    )
    scene = replace(scene, warm_start_theta=Run(scene).latest_frame.theta)
    view_options = ViewOptions(
        "compare",
        False,
        ("hinge",),
        2,
        primary_card="tabs",
        hidden_cards=("data",),
        plotted_losses=("m^2",),
        chord_margins=(0.1, 0.7),
        uses_bits=True,
    )
    path = tmp_path / "a.lossx"
    save_scene(path, scene, view_options)
    loaded_scene, loaded_view_options, *_ = open_lossx_file(path)
    assert loaded_view_options == view_options
    assert loaded_scene.settings == scene.settings
    assert loaded_scene.scaler == scene.scaler
    assert loaded_scene.data.class_names == data.class_names
    for get_array in (
        lambda source_scene: source_scene.points,
        lambda source_scene: source_scene.test_data.labels,
        lambda source_scene: source_scene.warm_start_theta,
    ):
        assert get_array(loaded_scene).tobytes() == get_array(scene).tobytes()
    resaved_path = tmp_path / "b.lossx"
    save_scene(resaved_path, loaded_scene, loaded_view_options)
    assert resaved_path.read_bytes() == path.read_bytes()


def test_format_1_scene_keeps_every_value(tmp_path):
    scene, view_options, *_ = open_lossx_file(FORMAT_1_PATH)
    assert len(scene.data) == 8
    assert len(scene.test_data) == 2
    assert scene.loss.name == "hinge"
    assert view_options.active_tab == "metrics"
    path = tmp_path / "again.lossx"
    save_scene(path, scene, view_options)
    original, resaved = (json.loads(file_path.read_bytes()) for file_path in (FORMAT_1_PATH, path))
    assert original["scene"].pop("settings").items() <= resaved["scene"]["settings"].items()
    assert original["scene"].items() <= resaved["scene"].items()
    assert original["view"].items() <= resaved["view"].items()


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ('"version": 1', '"version": 3', "newer"),
        ('"lossexplorer"', '"other"', "not a Loss Explorer"),
        ('"hinge"', '"__import__(1)"', "formula"),
        ('"l2": 0.1', '"l2": -1', "l2"),
        ('"resume": [', '"resume": [1, ', "resume"),
        ('"points": [', '"points": [[0, 0, 7],', "class"),
        ('"points": [', '"points": [[1e99, 0, 0],', "points"),
        ('"points": [', '"points": [[NaN, 0, 0],', "damaged"),
        ('"metrics"', '"metrics", "big": "other"', "card"),
        ("]\n  }\n}", "", "damaged"),
    ],
)
def test_damaged_or_newer_file_error_names_file_and_cause(
    tmp_path, old_text, new_text, expected_message
):
    text = FORMAT_1_PATH.read_text("utf-8")
    assert old_text in text
    path = tmp_path / "bad.lossx"
    path.write_text(text.replace(old_text, new_text), "utf-8")
    with pytest.raises(InputError, match=f"^bad.lossx: .*{expected_message}"):
        open_lossx_file(path)


def test_full_disk_preserves_existing_file(make_scene, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "kept.lossx"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space"):
        save_scene(path, make_scene(), ViewOptions(), overwrite=True)
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [
        ("kept.lossx", "old")
    ]


def test_documented_example_opens(tmp_path):
    manual = (REPOSITORY_ROOT / "docs" / "scene-format.md").read_text("utf-8")
    path = tmp_path / "example.lossx"
    path.write_text(manual.split("```json")[1].split("```")[0])
    assert np.array_equal(open_lossx_file(path).scene.points, [[-1, 0.5], [2, 1]])


@pytest.mark.parametrize("name", ["format-1-formulas.lossx", "format-1-lesson.lossx"])
def test_format_1_formulas_keep_their_values(name, tmp_path):
    scene, view_options, lesson = decode_lossx_file(FORMAT_1_PATH.with_name(name).read_bytes())
    if lesson:
        assert lesson.steps[0].text == "e^-2m"
        scene = lesson.steps[1].scene
        view_options = lesson.steps[1].view_options
    path = tmp_path / "again.lossx"
    save_scene(path, scene, view_options)
    assert json.loads(path.read_bytes())["version"] == 2
    scene, view_options, *_ = open_lossx_file(path)
    margins = np.array([-1.5, 0.3, 2.0])
    hinge = np.maximum(0, 1 - margins)
    np.testing.assert_allclose(
        [
            find_loss(formula).compute_value(margins)
            for formula in (scene.settings.loss, *view_options.compared_losses)
        ],
        [
            hinge + margins**2 / np.e**2,
            hinge,
            2**-margins / 2,
            margins**2 / 2,
            (1 - 2 * margins) ** 2,
        ],
    )
    assert view_options.compared_losses[-1] == "(1 - 2m)^2"
