"""`sample`: the points of a built-in data set."""

from copy import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lossexplorer.api.keywords import SAMPLE_KEYWORD_PARSERS, parse_keywords
from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.experiment.scene import DatasetSpec, create_default_scene
from lossexplorer.io.bundled_datasets import BUNDLED_DATASETS, open_bundled_dataset
from lossexplorer.io.loading import BUILTIN_DATASETS


def sample(
    name: str,
    size: int | None = None,
    noise: float | None = None,
    seed: int | None = None,
    label_noise: float | None = None,
) -> tuple[Array, NDArray[Any]]:
    """Return the points, of shape (n_samples, 2), and the labels: −1 and +1, or class names."""
    dataset_name = str(name).lower()
    if dataset_name not in BUILTIN_DATASETS:
        raise make_unknown_name_error("data set", str(name), BUILTIN_DATASETS)
    keywords = {"size": size, "noise": noise, "seed": seed, "label_noise": label_noise}
    overrides = parse_keywords(keywords, SAMPLE_KEYWORD_PARSERS)
    if dataset_name not in BUNDLED_DATASETS:
        data = replace(DatasetSpec.from_name(dataset_name), **overrides).generate_data()
    elif overrides:
        raise InputError(
            f"{dataset_name} is a real data set, so it takes no {next(iter(overrides))}."
        )
    else:
        data = open_bundled_dataset(dataset_name, create_default_scene()).data
    classes = (-1, 1) if data.class_names == LabeledDataset.class_names else data.class_names
    return data.points.copy(), np.take(classes, data.labels)
