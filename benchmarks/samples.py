"""Generate the datasets for the benchmarks."""

import numpy as np

from lossexplorer.experiment.scene import DatasetSpec


def generate_samples(name, sample_count):
    data = DatasetSpec(name, sample_count, 0.5, seed=7).generate_data()
    return data.points, data.labels


def generate_ten_classes(sample_count):
    """Return points and labels from ten overlapping Gaussians centered on a circle."""
    labels = (np.arange(sample_count) % 10).astype(np.int8)
    angles = np.arange(10) * np.pi / 5
    points = np.random.default_rng(7).normal(scale=0.7, size=(sample_count, 2))
    points += 2.5 * np.column_stack([np.cos(angles), np.sin(angles)])[labels]
    return points, labels
