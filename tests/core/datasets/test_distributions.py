"""Distributions of the built-in datasets, against their samplers and closed forms."""

from copy import replace

import numpy as np
import pytest
from scipy.stats import norm, rice

from lossexplorer.core.datasets.generators import DATASET_GENERATORS, get_distribution
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import DatasetSpec

NONEMPTY_DATASETS = [name for name in DATASET_GENERATORS if name != "empty"]


@pytest.mark.parametrize("name", NONEMPTY_DATASETS)
@pytest.mark.parametrize(("noise", "label_noise"), [(0.1, 0.2), (0.9, 0.0)])
def test_large_sample_matches_distribution(name, noise, label_noise):
    data = DatasetSpec(name, 120_000, noise, 3, label_noise).generate_data()
    distribution = get_distribution(name, noise, label_noise)
    edges = [np.quantile(axis, np.linspace(0, 1, 7)) for axis in data.points.T]
    for label, probabilities in enumerate(distribution._node_probabilities):
        actual = np.histogram2d(*data.points[data.labels == label].T, edges)[0] / len(data)
        expected = np.histogram2d(*distribution.quadrature_nodes, edges, weights=probabilities)[
            0
        ] / len(probabilities)
        assert (np.abs(actual - expected) <= 4 * np.sqrt(expected / len(data)) + 1e-4).all()
    is_misclassified = (
        distribution.compute_class_scores(data.points[::7].T).argmax(axis=0) != data.labels[::7]
    )
    assert distribution.bayes_error == pytest.approx(is_misclassified.mean(), abs=0.008)


def test_bayes_errors_match_closed_forms():
    def get_approx_bayes_error(*spec):
        return pytest.approx(get_distribution(*spec).bayes_error, abs=3e-4)

    assert norm.cdf(-1.5) == get_approx_bayes_error("overlap", 0.5)
    assert 0.2 + 0.6 * norm.cdf(-1.5) == get_approx_bayes_error("overlap", 0.5, 0.2)
    crossing_probability = norm.cdf(-1.8 / 1.2)
    assert 2 * crossing_probability * (1 - crossing_probability) == get_approx_bayes_error(
        "xor", 1.0
    )
    separation = 2 * np.hypot(0.95, 0.7) / 1.2
    shift = np.log(9) / separation
    imbalanced_error = 0.9 * norm.cdf(-separation / 2 - shift) + 0.1 * norm.cdf(
        shift - separation / 2
    )
    assert imbalanced_error == get_approx_bayes_error("imbalanced", 0.7)
    radii = np.linspace(1, 3, 2001)
    outside = rice.sf(radii, 1.2 / 0.7, scale=0.7)
    inside = rice.cdf(radii, 3 / 0.7, scale=0.7)
    assert (outside + inside).min() / 2 == get_approx_bayes_error("rings", 1.0)
    assert get_approx_bayes_error("far", 1.0, 0.3) == 0.3
    assert get_approx_bayes_error("moons", 0.0) == 0


def test_overlap_posterior_is_sigmoid_scaled_by_label_noise():
    points = np.random.default_rng(0).normal(size=(2, 50)) * 30 ** np.linspace(0, 1, 50)
    noiseless_probabilities = 1 / (1 + np.exp(-2 * np.array([1.2, 0.9]) @ points))
    assert get_distribution("overlap", 0.5, 0.2).compute_probabilities(points)[1] == pytest.approx(
        0.2 + 0.6 * noiseless_probabilities
    )


@pytest.mark.parametrize("name", ["moons", "five"])
def test_label_noise_flips_are_nested_masked_and_preserve_points(name):
    spec = DatasetSpec(name, 20_000, 0.5, 1)
    clean, low_noise, high_noise = (
        replace(spec, label_noise=label_noise).generate_data() for label_noise in (0, 0.1, 0.3)
    )
    assert np.array_equal(clean.points, high_noise.points)
    assert np.array_equal(high_noise.label_noise_mask, high_noise.labels != clean.labels)
    assert np.array_equal(
        low_noise.labels[low_noise.label_noise_mask], high_noise.labels[low_noise.label_noise_mask]
    )
    assert [data.label_noise_mask.mean() for data in (low_noise, high_noise)] == pytest.approx(
        [0.1, 0.3], abs=0.01
    )
    test_data = replace(spec, label_noise=0.3).generate_test_data()
    assert (test_data.labels != spec.generate_test_data().labels).mean() == pytest.approx(
        0.3, abs=0.01
    )


@pytest.mark.parametrize("label_noise", [-0.1, 0.51, 20, float("nan")])
def test_out_of_range_label_noise_is_rejected(label_noise):
    with pytest.raises(InputError, match="Label noise must be from"):
        DatasetSpec("moons", 60, 0.5, 0, label_noise)
