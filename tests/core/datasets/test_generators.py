"""Each built-in dataset has the properties that its description states."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from lossexplorer.core.datasets.generators import DATASET_GENERATORS, MIN_SAMPLE_COUNT
from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.core.errors import InputError
from lossexplorer.core.solvers.rotational_sweep import find_min_error_line
from tests.support.reference_models import make_logistic_regression

NONEMPTY_DATASETS = [name for name in DATASET_GENERATORS if name != "empty"]
SETTINGS = list(product([4, 5, 9, 60, 300], [0.0, 0.5, 1.0], range(6)))


def count_min_errors(data):
    signs = 2.0 * data.labels - 1
    theta = find_min_error_line(data.points, signs, np.ones(len(data)))
    return np.count_nonzero(signs * (data.points @ theta[:2] + theta[2]) <= 0)


def generate_datasets(name):
    return [DATASET_GENERATORS[name].generate_dataset(seed=seed) for seed in range(60)]


@pytest.mark.parametrize("name", NONEMPTY_DATASETS)
def test_dataset_has_requested_size_and_all_classes(name):
    for size, noise, seed in [*SETTINGS, (MAX_POINTS, 1.0, 0)]:
        data = DATASET_GENERATORS[name].generate_dataset(size, noise, seed)
        assert data.points.shape == (size, 2)
        assert np.count_nonzero(data.class_counts) == min(
            size, DATASET_GENERATORS[name].class_count
        )
        assert data.class_counts.sum() == size
        assert np.isfinite(data.points).all()


@pytest.mark.parametrize("name", NONEMPTY_DATASETS)
def test_points_lie_within_default_view_range(name):
    assert np.abs(DATASET_GENERATORS[name].generate_dataset().points).max() < 4
    assert np.mean([np.abs(data.points).max(axis=1) < 4 for data in generate_datasets(name)]) > 0.99


@pytest.mark.parametrize("name", NONEMPTY_DATASETS)
def test_dataset_is_determined_by_seed_and_noise(name):
    generate_dataset = DATASET_GENERATORS[name].generate_dataset
    assert np.array_equal(generate_dataset(30, 0.5, 1).points, generate_dataset(30, 0.5, 1).points)
    assert not np.array_equal(
        generate_dataset(30, 0.5, 1).points, generate_dataset(30, 0.5, 2).points
    )
    assert not np.array_equal(
        generate_dataset(30, 0.5, 1).points, generate_dataset(30, 0.6, 1).points
    )


@pytest.mark.parametrize(
    "settings",
    [(MIN_SAMPLE_COUNT - 1, 0, 0), (MAX_POINTS + 1, 0, 0), (9, 1.1, 0), (9, np.nan, 0), (9, 0, -1)],
)
def test_out_of_range_settings_are_rejected(settings):
    with pytest.raises(InputError):
        DATASET_GENERATORS["overlap"].generate_dataset(*settings)


def test_empty_dataset_has_no_points():
    assert DATASET_GENERATORS["empty"].generate_dataset().points.shape == (0, 2)


def test_default_dataset_has_five_to_seven_errors():
    data = DATASET_GENERATORS["overlap"].generate_dataset()
    predictions = make_logistic_regression(1e-9).fit(data.points, data.labels).predict(data.points)
    assert 5 <= np.count_nonzero(predictions != data.labels) <= 7


def test_overlap_dataset_is_never_separable():
    assert all(count_min_errors(data) > 0 for data in generate_datasets("overlap"))
    assert all(
        count_min_errors(DATASET_GENERATORS["overlap"].generate_dataset(*settings)) > 0
        for settings in SETTINGS
    )


@pytest.mark.parametrize("name", ["separable", "far"])
def test_separable_datasets_are_always_separable(name):
    assert all(
        count_min_errors(DATASET_GENERATORS[name].generate_dataset(*settings)) == 0
        for settings in SETTINGS
    )


def test_outlier_dataset_is_separable_without_outlier():
    for settings in SETTINGS:
        data = DATASET_GENERATORS["outlier"].generate_dataset(*settings)
        assert count_min_errors(data) == 1
        assert count_min_errors(data.without_points(np.arange(len(data)) == len(data) - 1)) == 0
    assert all(data.points[-1].sum() / np.sqrt(2) > 3.5 for data in generate_datasets("outlier"))


def test_distant_cluster_causes_square_loss_errors():
    def count_square_loss_errors(data):
        scores = LinearRegression().fit(data.points, 2.0 * data.labels - 1).predict(data.points)
        return np.count_nonzero((scores > 0) != data.labels)

    for data in generate_datasets("far"):
        assert count_square_loss_errors(data) >= 2
        assert count_square_loss_errors(data.without_points(data.points[:, 0] > 1)) == 0


def test_imbalanced_dataset_has_ten_percent_positives():
    assert all(data.labels.mean() == 0.1 for data in generate_datasets("imbalanced"))


@pytest.mark.parametrize(
    ("name", "min_rate", "max_rate"),
    [("xor", 0.2, 0.5), ("moons", 0.01, 0.2), ("rings", 0.25, 0.5)],
)
def test_nonlinear_datasets_have_bounded_linear_error_rate(name, min_rate, max_rate):
    assert all(
        min_rate <= count_min_errors(data) / len(data) <= max_rate
        for data in generate_datasets(name)
    )
