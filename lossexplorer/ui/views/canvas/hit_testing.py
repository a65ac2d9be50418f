"""Hit testing of a scene's points against pixel positions."""

import numpy as np
from PySide6.QtCore import QPointF

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.datasets.labeled_dataset import MAX_COORDINATE
from lossexplorer.experiment.scene import Scene
from lossexplorer.ui.plotting.view_transform import ViewTransform


def map_to_file_units(scene: Scene, transform: ViewTransform, pixel: QPointF) -> Array:
    point = transform.map_to_data(transform.clamp_position(pixel))
    return scene.scaler.inverse_transform(point).clip(-MAX_COORDINATE, MAX_COORDINATE)


def find_points_near_segment(
    scene: Scene, transform: ViewTransform, start: QPointF, end: QPointF, radius: float
) -> tuple[IntArray, Array]:
    """Return the indices and distances of the points within `radius` pixels of a segment.

    `start` and `end` are in pixels. The distances are in training units.
    """
    endpoints = np.array([transform.map_to_data(start), transform.map_to_data(end)])
    data_radius = radius / transform.x_scale
    low, high = scene.scaler.inverse_transform(
        np.array([endpoints.min(axis=0) - data_radius, endpoints.max(axis=0) + data_radius])
    )
    xs, ys = scene.points.T
    indices = np.flatnonzero((xs >= low[0]) & (xs <= high[0]))
    indices = indices[(ys[indices] >= low[1]) & (ys[indices] <= high[1])]
    offsets = (
        scene.scaler.transform_transposed(scene.points.take(indices, axis=0))
        - endpoints[0, :, None]
    )
    direction = endpoints[1] - endpoints[0]
    if direction.any():
        offsets -= np.outer(direction, (direction @ offsets / (direction @ direction)).clip(0, 1))
    distances = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    return indices[distances <= data_radius], distances[distances <= data_radius]


def find_nearest_point(
    scene: Scene, transform: ViewTransform, position: QPointF, radius: float
) -> int | None:
    """Return the index of the point nearest to `position` within `radius` pixels, or None.

    Ties go to the newest point, which is drawn on top.
    """
    indices, distances = find_points_near_segment(scene, transform, position, position, radius)
    return int(indices[::-1][distances[::-1].argmin()]) if len(indices) else None
