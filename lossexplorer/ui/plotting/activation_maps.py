"""Heat maps of the activation of each unit of a network over a region of the canvas."""

from functools import cache

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.features.base import Extent, compute_grid_features
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.theme import Theme, get_theme

COLOR_LEVELS_PER_SIGN = 127
CANVAS_MAP_RESOLUTION = 90  # grid points per side
MIN_NORMALIZER = 1e-300  # avoids division by zero for an inactive unit


def compute_activation_maps(frame: Frame, extent: Extent, resolution: int) -> list[Array]:
    """Return the activation maps of each layer, including the inputs and the scores.

    Each array has shape (n_units, resolution, resolution), top row first, with values in [−1, 1].
    """
    model = frame.scene.model
    network = frame.scene.model.network
    assert network
    inputs = compute_grid_features(model.feature_map, extent, (resolution, resolution))[2]
    activations = network.compute_activations(network.get_layer_weights(frame.theta), inputs)
    scores = network.get_coefficient_matrix(frame.theta) @ activations[-1]
    if frame.scene.loss.strategy.is_joint:  # only score differences matter
        scores -= scores.mean(axis=0)
    layers = [activation[:-1] for activation in activations]
    for layer_index, layer in enumerate(layers):
        if layer_index == 0 or network.activation != "tanh":  # unbounded, so normalize
            layers[layer_index] = layer / np.abs(layer).max(axis=1, keepdims=True).clip(
                MIN_NORMALIZER
            )
    return [
        layer_values.reshape(-1, resolution, resolution)[:, ::-1]
        for layer_values in (*layers, np.tanh(scores))
    ]


def render_activation_maps(grids: Array, strength: float) -> QImage:
    """Return one image of `grids`, stacked vertically."""
    levels = (np.nan_to_num(grids) * COLOR_LEVELS_PER_SIGN + (COLOR_LEVELS_PER_SIGN + 0.5)).astype(
        np.intp
    )
    pixels = (
        _build_palette(get_theme(), strength).take(levels, mode="clip").reshape(-1, grids.shape[-1])
    )
    return QImage(pixels.data, *pixels.shape[::-1], QImage.Format.Format_RGB32).copy()


def draw_unit_activation(
    painter: QPainter, transform: ViewTransform, frame: Frame, unit: tuple[int, int]
) -> None:
    layers = compute_activation_maps(frame, transform.view_range, CANVAS_MAP_RESOLUTION)
    layer, unit_index = unit
    if layer < len(layers) and unit_index < len(layers[layer]):
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        source_rect = QRectF(0.5, 0.5, CANVAS_MAP_RESOLUTION - 1, CANVAS_MAP_RESOLUTION - 1)
        painter.drawImage(
            transform.pixel_rect,
            render_activation_maps(layers[layer][unit_index], 0.45),
            source_rect,
        )
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)


@cache
def _build_palette(theme: Theme, strength: float) -> IntArray:
    levels = range(-COLOR_LEVELS_PER_SIGN, COLOR_LEVELS_PER_SIGN + 1)
    colors = (
        theme.blend(theme.class_colors[level > 0], strength * abs(level) / COLOR_LEVELS_PER_SIGN)
        for level in levels
    )
    return np.array([color.rgb() for color in colors], np.uint32)
