"""Generated NumPy and PyTorch scripts reproduce the fit of the app."""

import contextlib
import io
import subprocess
import sys
from copy import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.special import expit

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.core.losses import LOSSES, MarginLoss, find_loss
from lossexplorer.core.losses.margin_variants import compute_sigmoid
from lossexplorer.experiment.run import Run
from lossexplorer.io.codegen.loss_expressions import generate_loss_expressions
from lossexplorer.io.codegen.numpy_script import generate_python_script
from lossexplorer.io.csv_export import generate_points_csv
from lossexplorer.io.filesystem import write_file
from lossexplorer.text.fit_report import build_fit_record

THREE_CLASS_DATASET = next(
    name
    for name in DATASET_GENERATORS
    if len(DATASET_GENERATORS[name].generate_dataset(30, 1.0, 0).class_names) == 3
)
FORMULA = "max(0, 1 - m)^2 + log2(1 + e^-m) + sqrt(1 + m²) / pi + tanh(m) * sigmoid(m) / 9"


def assert_script_matches_fit(frame, *, repeats_training, tolerance=1e-4):
    script = generate_python_script(frame)
    namespace = {}
    stdout = io.StringIO()
    with contextlib.redirect_stdout(stdout):
        exec(script, namespace)
    printed_values = dict(line.split(": ", 1) for line in stdout.getvalue().splitlines())
    record = build_fit_record(frame)
    assert ("does not repeat" not in script) == repeats_training
    assert float(printed_values["objective"]) == pytest.approx(record["objective"], abs=1e-6)
    if tolerance:
        assert np.allclose(eval(printed_values["weights"]), record["weights"], atol=tolerance)
        assert np.allclose(eval(printed_values["bias"]), record["bias"], atol=tolerance)
    return namespace


@pytest.mark.parametrize("loss", [*LOSSES, "softplus(-m) + m^2 / 9"])
def test_script_minimizes_convex_loss_and_evaluates_other_losses(make_scene, loss):
    scene = make_scene(size=61, loss=loss, l2=0.05)
    assert_script_matches_fit(
        Run(scene).run_to_completion(),
        repeats_training=scene.loss.is_convex and not scene.loss.is_scale_invariant,
        tolerance=1e-3,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "log", "l1": 0.05, "class_weight": (1.0, 3.0)},
        {"loss": "hinge", "bias": False},
        {"loss": "square", "features": "cubic"},
        {"loss": "log", "features": "rbf", "l2": 0.01},
        {"loss": "squared-hinge", "features": "stumps", "l2": 0.1},
    ],
)
def test_script_preserves_regularization_class_weights_bias_and_features(make_scene, settings):
    scene = make_scene(size=61, **settings)
    scene = scene.with_table(replace(scene.data, points=scene.points * (100, 0.5) + 7), "a.csv")
    assert_script_matches_fit(
        Run(scene.with_settings(**settings)).run_to_completion(), repeats_training=True
    )


@pytest.mark.parametrize(
    "loss", ["log", "cross-entropy", "multiclass-hinge", "weston-watkins", "label-smoothing"]
)
def test_script_matches_objective_with_three_classes(make_scene, loss):
    frame = Run(make_scene(THREE_CLASS_DATASET, size=60, loss=loss, l2=0.1)).run_to_completion()
    # The optimal biases of a hinge loss need not be unique.
    tolerance = 1e-4 if frame.scene.loss.is_smooth else None
    assert_script_matches_fit(frame, repeats_training=True, tolerance=tolerance)


@pytest.mark.parametrize("dataset_name", ["overlap", THREE_CLASS_DATASET])
@pytest.mark.parametrize(
    ("optimizer", "loss"),
    [
        *(("gd", loss) for loss in [*LOSSES, FORMULA] if loss != "zero-one"),
        *((name, "log") for name in ("sgd", "momentum", "adam", "newton")),
        *(("newton", loss) for loss in ("cross-entropy", "brier", "label-smoothing")),
    ],
)
def test_script_reproduces_update_rule_steps(make_scene, dataset_name, optimizer, loss):
    scene = make_scene(
        dataset_name, size=30, loss=loss, optimizer=optimizer, steps=12, rate=0.02, l2=0.1
    )
    assert_script_matches_fit(Run(scene).run_to_completion(), repeats_training=True, tolerance=1e-7)


class SavageLoss(MarginLoss):
    name = "savage"
    python_expressions = ("expit(-m) ** 2", "-2 * expit(-m) ** 2 * expit(m)")
    is_convex = False

    def iter_derivatives(self, margin):
        error_probability = compute_sigmoid(-margin)
        correct_probability = compute_sigmoid(margin)
        yield error_probability**2
        derivative = -2 * error_probability**2
        if margin.size:  # A loss may use any NumPy code, including branches and indexing.
            derivative[:] *= correct_probability
        yield derivative
        yield -derivative * (2 * correct_probability - error_probability)


def test_newly_registered_loss_generates_standalone_script(make_scene, monkeypatch):
    monkeypatch.setitem(LOSSES, "savage", SavageLoss())
    frame = Run(
        make_scene(size=30, loss="savage", optimizer="gd", steps=12, rate=0.5)
    ).run_to_completion()
    find_loss.cache_clear()
    assert_script_matches_fit(frame, repeats_training=True, tolerance=1e-9)
    assert "lossexplorer" not in generate_python_script(frame)


@pytest.mark.parametrize(
    "loss",
    [*LOSSES.values(), find_loss("focal", 0.5), find_loss("m^2" + "+1" * 30)],
    ids=lambda loss: loss.display_name,
)
def test_loss_expressions_match_value_and_derivative_at_extreme_margins(loss):
    margins = np.array([-700, -30, -1, -0.5, 0, 0.25, 1, 3, 40, 700])
    for expression, compute_expected in zip(
        generate_loss_expressions(loss), (loss.compute_value, loss.compute_derivative), strict=True
    ):
        actual = eval(expression, {"np": np, "expit": expit, "m": margins})
        assert actual == pytest.approx(compute_expected(margins), rel=1e-12, abs=0)


def test_script_reproduces_warm_start_but_not_steps_across_data_edit(make_scene):
    scene = make_scene(loss="log", optimizer="momentum", steps=5)
    run = Run(replace(scene, warm_start_theta=np.array([1.0, 2.0, 3.0])))
    frame = run.run_to_completion()
    assert_script_matches_fit(frame, repeats_training=True, tolerance=1e-9)
    edited = scene.with_fields(
        data=scene.data.with_point_moved(0, np.zeros(2)), warm_start_theta=frame.theta
    )
    assert_script_matches_fit(Run(edited, run).run_to_completion(), repeats_training=False)


def test_script_reports_unattained_minimum(make_scene):
    frame = Run(make_scene([(0, 0), (1, 1)], [0, 1], loss="log")).run_to_completion()
    assert_script_matches_fit(frame, repeats_training=False)
    assert "no minimum" in generate_python_script(frame)


def test_script_escapes_class_and_feature_names(make_scene):
    scene = make_scene(loss="log")
    data = replace(scene.data, class_names=("=1+1", "a\"b'\n\\"), feature_names=("<b>x", "é\0"))
    namespace = assert_script_matches_fit(
        Run(replace(scene, data=data)).run_to_completion(), repeats_training=True
    )
    assert tuple(namespace["classes"]) == data.class_names
    assert tuple(namespace["columns"]) == data.feature_names


def test_script_reads_large_dataset_from_exported_csv(make_scene, tmp_path):
    frame = Run(make_scene(size=5000, loss="log").with_test_split(0.2)).run_to_completion()
    write_file(tmp_path / "points.csv", generate_points_csv(frame))
    script = generate_python_script(frame)
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(script) < 3000
    assert float(process.stdout.split()[-1]) < 1e-6


@pytest.mark.parametrize(
    "formula",
    [
        "abs(1 - m)",
        "sqrt(1 + m^2) + relu(-m)",
        "tanh(-m) + log2(1 + e^-m)",
        "min(pi, softplus(-m))",
        "sigmoid(" * 38 + "m" + ")" * 38 + " + m^2",
    ],
)
def test_script_compiles_for_every_formula_type(make_scene, formula):
    script = generate_python_script(Run(make_scene(loss=formula)).run_to_completion())
    assert compile(script, "script", "exec").co_names


@pytest.mark.parametrize("dataset_name", ["moons", "three"])
@pytest.mark.parametrize("loss", [*(name for name in LOSSES if name != "zero-one"), FORMULA])
def test_network_script_matches_objective_in_pytorch(make_scene, dataset_name, loss):
    """PyTorch is optional: without it, this test checks only that the script compiles."""
    settings = {
        "l2": 0.01,
        "l1": 0.001,
        "class_weight": (1.0, 2.0, 3.0)[: 2 + (dataset_name == "three")],
    }
    if dataset_name == "three":
        settings |= {"activation": "relu", "hidden": "5", "optimizer": "momentum", "batch": 10}
    scene = make_scene(dataset_name, features="network", loss=loss, steps=20, **settings)
    frame = Run(scene.with_settings(bias=len(loss) % 2 == 0)).run_to_completion()
    script = compile(generate_python_script(frame), "script", "exec")
    namespace = {}
    assert {"Sequential", "optim"} <= set(script.co_names)
    if find_spec("torch"):
        exec(script, namespace)
        assert namespace["objective"]().item() == pytest.approx(frame.evaluation.value, rel=1e-7)
