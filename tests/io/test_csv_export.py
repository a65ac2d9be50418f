"""Exported points have the correct columns and can be imported again."""

import csv
from copy import replace

import numpy as np
import pytest

from lossexplorer.experiment.run import Run
from lossexplorer.io.csv_export import generate_points_csv
from lossexplorer.io.filesystem import write_file
from lossexplorer.io.loading import TableOptions, open_table
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.reader import read_table
from lossexplorer.text.fit_report import build_fit_record


def export_rows(frame, output_directory):
    write_file(output_directory / "points.csv", generate_points_csv(frame))
    with (output_directory / "points.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_row_contains_score_margin_loss_and_split(make_scene, tmp_path):
    scene = make_scene(loss="hinge")
    scene = scene.with_table(
        replace(scene.data, points=scene.points * 50 + 3), "a"
    ).with_test_split(0.25)
    frame = Run(scene).run_to_completion()
    header, *rows = export_rows(frame, tmp_path)
    assert header == ["x₁", "x₂", "class", "score", "margin", "loss", "set"]
    assert [row[6] for row in rows] == ["train"] * len(scene.data) + ["test"] * len(scene.test_data)
    fit_record = build_fit_record(frame)
    for row in rows:
        score = np.dot(fit_record["weights"], np.array(row[:2], float)) + fit_record["bias"]
        margin = score if row[2] == "+1" else -score
        assert list(map(float, row[3:6])) == pytest.approx(
            [score, margin, max(0, 1 - margin)], abs=1e-9
        )


def test_multiclass_score_is_true_class_score(make_scene, tmp_path):
    scene = make_scene([(0, 0), (1, 0), (0, 2)], [0, 1, 2], loss="cross-entropy", l2=0.1)
    frame = Run(
        replace(scene, data=replace(scene.data, class_names=("a", "b", "c")))
    ).run_to_completion()
    fit_record = build_fit_record(frame)
    scores = scene.points @ np.transpose(fit_record["weights"]) + fit_record["bias"]
    actual = np.array([row[3:6] for row in export_rows(frame, tmp_path)[1:]], float)
    assert actual[:, 0] == pytest.approx(scores.diagonal())
    assert actual[:, 2] == pytest.approx(np.log(np.exp(scores).sum(axis=1)) - scores.diagonal())


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        (("<b>x", "=1+1"), ('a"b', "@x")),
        (("=1+1", 'a"b'), ("=1+1", "<b>x")),
        (("yes", "no"), ("größe", "b, c")),
        (("a", "b"), ("score", "label")),
    ],
)
def test_round_trip_preserves_points_and_classes(make_scene, tmp_path, classes, columns):
    scene = make_scene(loss="log")
    scene = replace(scene, data=replace(scene.data, class_names=classes, feature_names=columns))
    rows = export_rows(Run(scene).run_to_completion(), tmp_path)
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)
    reloaded = open_table(tmp_path / "points.csv", scene, TableOptions()).data
    assert reloaded.class_names == classes
    assert reloaded.feature_names == columns
    assert np.array_equal(reloaded.points, scene.points)
    assert np.array_equal(reloaded.labels, scene.data.labels)


@pytest.mark.parametrize("loss", ["log", "cross-entropy", "perceptron"])
@pytest.mark.parametrize("classes", [("yes", "no"), ("no", "=yes")])
def test_export_preserves_positive_class(make_scene, tmp_path, loss, classes):
    scene = make_scene(loss=loss)
    export_rows(
        Run(replace(scene, data=replace(scene.data, class_names=classes))).run_to_completion(),
        tmp_path,
    )
    table = read_table(tmp_path / "points.csv")
    assert extract_dataset(table).data.class_names == classes


def test_single_class_export_has_empty_scores(make_scene, tmp_path):
    rows = export_rows(Run(make_scene([(0.1, 2)], [1])).latest_frame, tmp_path)
    assert rows[1:] == [["0.1", "2.0", "+1", "", "", "", "train"]]


def test_round_trip_preserves_test_split(make_scene, tmp_path):
    scene = make_scene(loss="log")
    scene = scene.with_table(scene.data, "a").with_test_split(0.25)
    export_rows(Run(scene).run_to_completion(), tmp_path)
    reloaded = open_table(tmp_path / "points.csv", scene.with_test_split(0.5), TableOptions())
    for actual, expected in ((reloaded.data, scene.data), (reloaded.test_data, scene.test_data)):
        assert np.array_equal(actual.points, expected.points)
        assert np.array_equal(actual.labels, expected.labels)
    assert reloaded.scaler == scene.scaler
    assert len(reloaded.with_test_split(0).data) == len(scene.data) + len(scene.test_data)
