"""Contours of the Bayes boundary of a known distribution within a view."""

from functools import lru_cache

import numpy as np
lazy from contourpy import LineType, contour_generator

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.distributions import DataDistribution
from lossexplorer.ui.plotting.view_transform import ViewTransform

GRID_RESOLUTION = 80  # grid points per side


@lru_cache(maxsize=2)
def compute_bayes_contours(distribution: DataDistribution, transform: ViewTransform) -> list[Array]:
    """Return the Bayes boundary as paths of shape (n_vertices, 2), in pixels.

    Each edge appears once, because overlapping dashed paths would fill each other's gaps.
    """
    xs = np.linspace(*transform.view_range[:2], GRID_RESOLUTION)
    ys = np.linspace(*transform.view_range[2:], GRID_RESOLUTION)
    scores = distribution.compute_class_scores(np.reshape(np.meshgrid(xs, ys), (2, -1))).reshape(
        -1, GRID_RESOLUTION, GRID_RESOLUTION
    )
    paths = []
    for label in range(len(scores) - 1):
        margin = scores[label] - scores[label + 1 :].max(axis=0)
        masked_margin = np.ma.masked_where(scores.argmax(axis=0) < label, margin)
        generator = contour_generator(
            transform.map_x_to_pixel(xs),
            transform.map_y_to_pixel(ys),
            masked_margin,
            line_type=LineType.Separate,
        )
        paths += [np.asarray(path) for path in generator.lines(0.0)]
    return paths
