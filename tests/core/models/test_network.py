"""Neural network gradients, training, checkpoints and option validation."""

import json

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

import lossexplorer
from lossexplorer.cli import main
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.analysis.regularization_path import fit_regularization_path
from lossexplorer.experiment.design_matrix import DesignMatrix
from lossexplorer.experiment.run import Run

LOSSES_WITH_GRADIENT = [name for name, loss in LOSSES.items() if not loss.is_zero_one]


@pytest.mark.parametrize("loss", [*LOSSES_WITH_GRADIENT, "1 / (1 + m^2)"])
@pytest.mark.parametrize(
    ("dataset", "settings"),
    [
        ("moons", {"hidden": "4,3", "l2": 0.1, "class_weight": (1.0, 3.0)}),
        ("three", {"hidden": "5", "activation": "relu", "l1": 0.05}),
        ("three", {"hidden": "3,2", "bias": False}),
    ],
)
def test_gradient_matches_finite_differences(make_scene, loss, dataset, settings):
    scene = make_scene(dataset, size=24, features="network", loss=loss, **settings)
    objective = DesignMatrix(scene, scene.data).objective
    theta = np.random.default_rng(1).normal(size=scene.model.parameter_count)
    offsets = 1e-6 * np.eye(len(theta))
    expected = [
        (objective.compute_value(theta + offset) - objective.compute_value(theta - offset)) / 2e-6
        for offset in offsets
    ]
    np.testing.assert_allclose(
        objective.compute_derivatives(theta, order=1).gradient, expected, 1e-5, 1e-6
    )


def test_batched_gradient_equals_mean_of_subset_gradients(make_scene):
    scene = make_scene("spiral", size=20_000, features="network")
    run = Run(scene)
    subsets = [run.objective.select_subset(indices) for indices in np.split(np.arange(20_000), 4)]
    full_gradient, *subset_gradients = (
        objective.compute_derivatives(run.initial_state.theta, order=1).gradient
        for objective in (run.objective, *subsets)
    )
    np.testing.assert_allclose(full_gradient, np.mean(subset_gradients, axis=0), atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_reported_layers_reproduce_probabilities_in_sklearn(activation):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(80, 2)) * (1e4, 1e-3) + (5e5, 0)
    labels = (points[:, 0] - 5e5) * points[:, 1] > 0
    fit = lossexplorer.fit(
        points, labels, features="network", hidden=(6, 4), activation=activation, steps=300
    )
    reference = MLPClassifier((6, 4), activation, max_iter=1).fit(points, labels)
    layers = [*fit.layers, {"weights": [fit.weights], "bias": [fit.bias]}]
    reference.coefs_ = [np.transpose(layer["weights"]) for layer in layers]
    reference.intercepts_ = [np.array(layer["bias"]) for layer in layers]
    np.testing.assert_allclose(
        fit.predict_proba(points), reference.predict_proba(points), atol=1e-8
    )
    assert fit.errors == 0
    assert fit.status == "stopped"


@pytest.mark.parametrize("loss", ["log", "hinge", "square"])
def test_default_network_fits_nonlinear_datasets(loss):
    for seed, name in enumerate(("xor", "moons", "rings", "spiral")):
        assert lossexplorer.fit(name, features="network", loss=loss, seed=seed).errors == 0


@pytest.mark.parametrize("optimizer", ["auto", "sgd", "momentum"])
def test_checkpoint_resumes_training_exactly(tmp_path, optimizer):
    settings = {"features": "network", "hidden": 5, "loss": "softmax", "optimizer": optimizer}
    path = tmp_path / "network.lossx"
    lossexplorer.fit("three", steps=40, **settings).save(path)
    uninterrupted_fit = lossexplorer.fit("three", steps=65, **settings)
    assert lossexplorer.fit(path, steps=25).record == uninterrupted_fit.record
    saved = json.loads(path.read_text("utf-8"))
    saved["scene"]["progress"]["memory"].append([1.0])
    path.write_text(json.dumps(saved), "utf-8")
    with pytest.raises(lossexplorer.InputError, match="is not a valid state for the optimizer"):
        lossexplorer.fit(path)


def test_disabled_biases_remain_zero():
    fit = lossexplorer.fit("penguins", features="network", bias=False, steps=30)
    assert not np.any(fit.bias)
    assert not any(np.any(layer["bias"]) for layer in fit.layers)


@pytest.mark.parametrize("dataset", ["moons", "three"])
def test_log_gradient_equals_gradient_divided_by_value(make_scene, dataset):
    run = Run(make_scene(dataset, features="network", loss="exponential"))
    value, gradient, _ = run.objective.compute_derivatives(run.initial_state.theta, order=1)
    np.testing.assert_allclose(
        run.objective.compute_log_gradient(run.initial_state.theta), gradient / value
    )


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--loss", "zero-one"], "gradient is always 0"),
        (["--optimizer", "newton"], "saddle points"),
        (["--optimizer", "exact"], "no solver"),
        *(
            (["--hidden", hidden], "from 1 to 16")
            for hidden in ("17", "8,8,8", "0", "2.5", "many", "")
        ),
    ],
)
def test_unsupported_options_are_rejected_with_reason(capsys, options, reason):
    assert main(["fit", "spiral", "--features", "network", *options]) == 2
    assert reason in capsys.readouterr().err


def test_cli_reports_layers(capsys):
    main(["fit", "xor", "--features", "network", "--hidden", "3, 2", "--steps", "1", "--json"])
    layers = json.loads(capsys.readouterr().out)["layers"]
    assert [np.shape(layer["weights"]) for layer in layers] == [(3, 2), (2, 3)]


def test_regularization_path_shrinks_weights_to_zero(make_scene):
    scene = make_scene("moons", size=20, features="network", hidden="3").with_test_split(
        generate_new=True
    )
    path = fit_regularization_path(scene, "l2")
    max_weights = np.abs(path.weights).max(axis=1)
    assert max_weights[0] > 1
    assert max_weights[-1] < 0.01
    assert path.train_metrics.mean_losses[-1] == pytest.approx(np.log(2), abs=1e-3)
