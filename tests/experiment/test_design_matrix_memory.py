"""Memory and time optimizations for large data sets do not change results."""

import tracemalloc
from copy import replace

import numpy as np
import pytest

from lossexplorer.core.features.lazy_features import LazyFeatures
from lossexplorer.experiment import design_matrix
from lossexplorer.experiment.analysis.loss_surface import ParameterSlice, compute_loss_surface
from lossexplorer.experiment.run import Run


def train_with_storage_limit(scene, monkeypatch, max_stored_entries):
    monkeypatch.setattr(design_matrix, "MAX_STORED_ENTRIES", max_stored_entries)
    monkeypatch.setattr(design_matrix, "MAX_STORED_STUMP_ENTRIES", max_stored_entries)
    return Run(replace(scene, data=replace(scene.data))).run_to_completion()


@pytest.mark.parametrize("bias", [True, False])
def test_adaboost_selects_same_stumps_with_lazy_features(make_scene, monkeypatch, bias):
    scene = make_scene(
        "moons", size=900, loss="exponential", features="stumps", bias=bias, steps=40
    )
    stored_frame, lazy_frame = (
        train_with_storage_limit(scene, monkeypatch, limit) for limit in (np.inf, 0)
    )
    assert lazy_frame.evaluation.margins == pytest.approx(stored_frame.evaluation.margins)


@pytest.mark.parametrize("features", ["cubic", "rbf", "stumps"])
@pytest.mark.parametrize(
    ("dataset_name", "loss"),
    [("moons", "log"), ("moons", "hinge"), ("three", "square"), ("three", "cross-entropy")],
)
def test_lazy_and_stored_features_reach_same_solution(
    make_scene, monkeypatch, features, dataset_name, loss
):
    scene = make_scene(
        dataset_name, size=9000, loss=loss, features=features, l2=0.01, optimizer="exact"
    )
    stored_frame, lazy_frame = (
        train_with_storage_limit(scene, monkeypatch, limit) for limit in (np.inf, 0)
    )
    assert isinstance(lazy_frame.objective.features, LazyFeatures)
    assert lazy_frame.evaluation.value == pytest.approx(stored_frame.evaluation.value, abs=1e-8)
    assert stored_frame.objective.evaluate(lazy_frame.theta).margins == pytest.approx(
        lazy_frame.evaluation.margins
    )


@pytest.mark.parametrize(("dataset_name", "class_weights"), [("moons", (1, 3)), ("five", None)])
def test_aggregating_duplicate_stump_rows_preserves_objective(
    make_scene, dataset_name, class_weights
):
    run = Run(make_scene(dataset_name, size=9000, features="stumps", class_weight=class_weights))
    aggregated_objective = run.train_split.aggregate_duplicates()
    assert len(aggregated_objective) < 2500
    for theta in np.random.default_rng(0).normal(size=(3, aggregated_objective.parameter_count)):
        assert aggregated_objective.compute_value(theta) == pytest.approx(
            run.objective.compute_value(theta), rel=1e-12
        )


def test_stump_evaluation_does_not_materialize_features(make_scene, monkeypatch):
    objective = Run(make_scene("moons", size=9000, features="stumps")).objective
    theta = np.random.default_rng(0).normal(size=objective.parameter_count)
    expected = theta @ objective.features[:, :] * objective.targets
    monkeypatch.setattr(LazyFeatures, "__getitem__", None)
    assert objective.evaluate(theta).margins == pytest.approx(expected)


def test_loss_surface_peak_memory_is_independent_of_sample_count(make_scene, monkeypatch):
    monkeypatch.setattr("lossexplorer.experiment.analysis.loss_surface.MAX_SURFACE_POINTS", 100)

    def measure_peak_memory(sample_count):
        run = Run(make_scene("three", size=sample_count, loss="cross-entropy"))
        parameter_slice = ParameterSlice.from_theta(
            run.latest_frame.theta, run.scene.model, 0, is_polar=False
        )
        tracemalloc.start()
        assert len(compute_loss_surface(run.objective, parameter_slice).colorbar_ticks) == 3
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(100)  # Warm-up: the first call imports the contour library.
    assert measure_peak_memory(100_000) < 1.2 * measure_peak_memory(100)
