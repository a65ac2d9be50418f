"""`lossexplorer.fit`: inputs, keywords, validation and results."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import lossexplorer
from lossexplorer.cli import main
from tests.support.paths import REPOSITORY_ROOT
from tests.support.reference_models import make_logistic_regression


@pytest.mark.parametrize(("name", "loss"), [("overlap", "log"), ("five", "cross-entropy")])
def test_array_fit_predictions_match_scikit_learn(make_scene, name, loss):
    data = make_scene(name).data
    points = data.points.copy()
    labels = 10 - 3 * data.labels
    result = lossexplorer.fit(points, labels, loss=loss, l2=0.1)
    reference_model = make_logistic_regression(len(points) / 10, tol=1e-10).fit(points, labels)
    assert result.scores(points) == pytest.approx(
        reference_model.decision_function(points), abs=1e-4
    )
    assert list(result.predict(points)) == list(reference_model.predict(points))
    assert points.flags.writeable


@pytest.mark.parametrize(
    ("points", "labels"),
    [
        ([1, 2], [0, 1]),
        ([(0, 0), (1, np.nan)], [0, 1]),
        ([(0, 0), (1, 1)], [0]),
        ([(0, 0), (1, 1)], [0, 0]),
        ([(0, 0), (1, 1)], [0, np.nan]),
        ([("a", 0), (1, 1)], [0, 1]),
        (np.zeros((0, 2)), []),
    ],
)
def test_invalid_arrays_raise_input_error(points, labels):
    with pytest.raises(lossexplorer.InputError):
        lossexplorer.fit(points, labels)


def test_documented_example_runs_without_qt():
    manual = (REPOSITORY_ROOT / "docs" / "python.md").read_text("utf-8")
    script = manual.split("```python")[1].split("```")[0]
    script += "import sys; assert 'PySide6' not in sys.modules"
    assert b"['yes']" in subprocess.check_output([sys.executable, "-X", "utf8", "-c", script])


def test_scene_saved_by_cli_reproduces_fit(tmp_path, capsys):
    scene_path = str(tmp_path / "a.lossx")
    options = ["--optimizer", "sgd", "--steps", "9", "--no-bias", "--test-share", "0.2", "--json"]
    main(["fit", "three", *options, "--save", scene_path])
    main(["fit", scene_path, "--json"])
    original_record, reloaded_record = map(json.loads, capsys.readouterr().out.splitlines())
    assert original_record == reloaded_record
    assert original_record["test_n"] == 15


POINTS = np.random.default_rng(0).normal(size=(30, 2)) * (1, 20) + (0, 50)
STRING_LABELS = np.where(POINTS[:, 0] + np.random.default_rng(1).normal(size=30) > 0, "oak", "ash")
INTEGER_LABELS = 1 + (STRING_LABELS == "oak")
DATA_FRAME = pd.DataFrame({"length": POINTS[:, 0], "mass": POINTS[:, 1], "kind": STRING_LABELS})


@pytest.mark.parametrize(
    "class_weights",
    [{1: 10, 2: 1}, {2: 1, 1.0: 10}, {np.int8(1): 10}, pd.Series({2: 1, 1: 10}), np.array([10, 1])],
)
def test_class_weights_are_matched_by_label(class_weights):
    reference_model = make_logistic_regression(class_weight={1: 10, 2: 1}, tol=1e-12).fit(
        POINTS, INTEGER_LABELS
    )
    result = lossexplorer.fit(POINTS, INTEGER_LABELS, class_weight=class_weights)
    assert result.weights == pytest.approx(reference_model.coef_[0], rel=1e-3)


def test_fit_copies_input_arrays(tmp_path):
    points = POINTS.copy()
    labels = INTEGER_LABELS.copy()
    result = lossexplorer.fit(points, labels)
    points[:] = 0
    labels[:] = 7
    result.save(tmp_path / "a.lossx")
    saved_points = json.loads((tmp_path / "a.lossx").read_text("utf-8"))["scene"]["points"]
    assert saved_points == np.column_stack([POINTS, INTEGER_LABELS - 1]).tolist()
    assert set(result.predict(POINTS)) == {1, 2}


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA, pd.NaT, "", ["oak"]])
@pytest.mark.parametrize("container_type", [list, pd.Series])
def test_missing_label_raises_input_error(missing_value, container_type):
    with pytest.raises(lossexplorer.InputError, match="missing"):
        lossexplorer.fit(POINTS, container_type([*STRING_LABELS[1:].tolist(), missing_value]))


@pytest.mark.parametrize(
    "arguments",
    [
        {"data": DATA_FRAME, "label": "kind"},
        {"data": DATA_FRAME, "labels": "kind"},
        {"data": DATA_FRAME, "labels": DATA_FRAME.kind},
        {"data": DATA_FRAME[["length", "mass"]], "labels": DATA_FRAME[["kind"]]},
        {"data": DATA_FRAME.astype({"kind": "category", "mass": "Float64"}), "label": 3},
        {"data": DATA_FRAME.assign(more=1).iloc[:, ::-1], "label": "kind", "columns": (4, "mass")},
        {"data": DATA_FRAME.to_dict("list"), "label": "kind"},
        {"data": DATA_FRAME.to_records(index=False), "label": "kind"},
    ],
)
def test_data_frame_columns_are_preserved_and_matched_by_name(arguments):
    result = lossexplorer.fit(**arguments)
    array_result = lossexplorer.fit(POINTS, STRING_LABELS)
    assert result.columns == ["length", "mass"]
    assert result.label == "kind"
    assert array_result.label is None
    assert "Label      kind" in str(result)
    assert result.scores(DATA_FRAME.iloc[:, ::-1]) == pytest.approx(array_result.scores(POINTS))
    with pytest.raises(lossexplorer.InputError, match="'mass'"):
        result.predict(DATA_FRAME[["length", "kind"]])


def test_labels_derived_from_feature_keep_feature_column():
    result = lossexplorer.fit(DATA_FRAME[["length", "mass"]], DATA_FRAME.length > 0, l2=1)
    assert result.columns == ["length", "mass"]
    assert result.label is None


@pytest.mark.parametrize(
    ("labels", "positive", "expected_classes"),
    [
        (pd.Categorical(STRING_LABELS, ["oak", "elm", "ash"], ordered=True), None, ["oak", "ash"]),
        (np.where(INTEGER_LABELS == 1, "-", "+"), None, ["-", "+"]),
        (STRING_LABELS, "ash", ["oak", "ash"]),
        (INTEGER_LABELS - 1.0, 0, ["1.0", "0.0"]),
        (STRING_LABELS.astype("S"), None, ["ash", "oak"]),
    ],
)
def test_positive_class_follows_label_order_or_keyword(labels, positive, expected_classes):
    result = lossexplorer.fit(POINTS, labels, positive=positive)
    assert result.classes == expected_classes
    assert np.sum(result.predict(POINTS) != np.asarray(labels)) == result.errors < 15


@pytest.mark.parametrize("standardize", [np.True_, np.False_])
@pytest.mark.parametrize("source", ["arrays", "table", "raw scene", "standard scene", "overlap"])
def test_standardize_applies_to_every_source_type(tmp_path, make_scene, source, standardize):
    points = POINTS
    labels = STRING_LABELS
    arguments = (tmp_path / "file",)
    if source == "arrays":
        arguments = (points, labels)
    elif source == "table":
        DATA_FRAME.to_csv(*arguments, index=False)
    elif source == "overlap":
        points = make_scene().data.points
        labels = make_scene().data.labels
        arguments = (source,)
    else:
        lossexplorer.fit(points, labels, standardize=source == "standard scene").save(*arguments)
    scale = points.std(axis=0) if standardize else 1
    reference_model = make_logistic_regression(len(points), tol=1e-10).fit(points / scale, labels)
    result = lossexplorer.fit(*arguments, l2=1, standardize=standardize, optimizer="exact")
    assert result.weights == pytest.approx(reference_model.coef_[0] / scale, rel=1e-3)


def test_numpy_keyword_values_are_accepted_and_saved(tmp_path):
    keywords = {"bias": True, "l2": 0.5, "seed": 3, "steps": 4, "batch": 2, "optimizer": "sgd"}
    keywords |= {"rate": 0.25, "start": [1, 2, 3], "test_share": 0.25, "loss": "hinge"}
    result = lossexplorer.fit(
        POINTS, INTEGER_LABELS, **{name: np.array(value)[()] for name, value in keywords.items()}
    )
    result.save(tmp_path / "a.lossx")
    assert result.record == lossexplorer.fit(POINTS, INTEGER_LABELS, **keywords).record


KEYWORDS = "loss gamma l2 l1 bias features class_weight test_share optimizer rate batch steps seed"


@pytest.mark.parametrize(
    "keyword", f"{KEYWORDS} smoothing start columns label positive standardize encoding C".split()
)
def test_invalid_keyword_value_raises_input_error(keyword):
    for value in (abs, 1j, np.nan, -2.5, 10**400, "no such", [[1]], {1, 2}, {"x": 1}, np.eye(2)):
        with pytest.raises(lossexplorer.InputError):
            lossexplorer.fit(DATA_FRAME, **{"label": "kind", keyword: value})


@pytest.mark.parametrize(
    "arguments",
    [
        (POINTS,),
        (DATA_FRAME,),
        (None, None),
        (POINTS, [None] * 30),
        (POINTS, [1, "1"] * 15),
        (POINTS * 1j, INTEGER_LABELS),
        (np.ma.masked_less(POINTS, 0), INTEGER_LABELS),
        (DATA_FRAME.assign(more=1), "kind"),
        (DATA_FRAME.assign(mass=pd.Timestamp(0)), "kind"),
        (DATA_FRAME, DATA_FRAME.kind[::-1]),
        ("moons", INTEGER_LABELS),
    ],
)
def test_ambiguous_input_raises_input_error(arguments):
    with pytest.raises(lossexplorer.InputError):
        lossexplorer.fit(*arguments)


def test_table_columns_can_be_selected_by_number(tmp_path):
    DATA_FRAME.to_csv(tmp_path / "a.csv", index=False)
    result = lossexplorer.fit(tmp_path / "a.csv", columns=(2, 1), label=np.int64(3))
    assert result.columns == ["mass", "length"]
    assert result.scores(DATA_FRAME) == pytest.approx(result.scores(POINTS[:, ::-1]))


def test_table_encoding_can_be_specified(tmp_path):
    cyrillic_frame = DATA_FRAME.replace({"oak": "дуб", "ash": "ясень"})
    cyrillic_frame.to_csv(tmp_path / "a.csv", index=False, encoding="cp1251")
    assert lossexplorer.fit(tmp_path / "a.csv", encoding="cp1251").classes == ["дуб", "ясень"]


@pytest.mark.parametrize("arguments", [(POINTS, INTEGER_LABELS), ("moons",)])
def test_unused_keyword_emits_warning(arguments):
    message = "rate has no effect on exact; it is for optimizer="
    with pytest.warns(UserWarning, match=message) as caught:
        lossexplorer.fit(*arguments, optimizer="exact", rate=0.1)
    assert caught[0].filename == __file__


def test_large_max_margin_fit_matches_svm_on_smallest_margins():
    points, labels = lossexplorer.sample("separable", size=60_000, seed=3)
    result = lossexplorer.fit(points, labels, loss="hinge")
    margins = labels * result.scores(points)
    nearest_indices = margins.argsort()[:300]
    reference_model = SVC(kernel="linear", C=1e9, tol=1e-9).fit(
        points[nearest_indices], labels[nearest_indices]
    )
    assert margins.min() == pytest.approx(1)
    assert result.weights == pytest.approx(reference_model.coef_[0], rel=1e-3)


def test_exceeding_operation_limit_reports_best_found(monkeypatch):
    points, labels = lossexplorer.sample("five", size=150, noise=1)
    keywords = {"loss": "weston-watkins", "features": "rbf", "optimizer": "exact"}
    monkeypatch.setattr("lossexplorer.core.solvers.newton.MAX_OPERATION_COUNT", 1)
    assert lossexplorer.fit(points, labels, **keywords).status == "best_found"
