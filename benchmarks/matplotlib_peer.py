"""A matplotlib implementation of the three main plots, in a Qt window."""

import numpy as np
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from PySide6.QtWidgets import QApplication

from lossexplorer.core.losses import LOSSES


class MatplotlibPeer:
    """Draws markers with `plot`, which is faster than `scatter`, and updates no text."""

    def __init__(self, data, *, use_blitting, boundary_count=1):
        self.x = np.column_stack([data.points, np.ones(len(data))])
        self.y = data.labels * 2.0 - 1.0
        self.theta = np.array([-0.5, 0.8, 0.0])
        self.history = []
        self.canvas = FigureCanvasQTAgg(Figure(figsize=(12.8, 7.2), dpi=100))
        axes = self.canvas.figure.subplot_mosaic("AB;AC")
        self.data_axes = data_axes = axes["A"]
        data_axes.set(xlim=(-4, 4), ylim=(-4, 4))
        axes["B"].set(xlim=(-3, 5), ylim=(-0.4, 4.3))
        axes["C"].set(xlim=(0, 200), ylim=(0, 1.5))
        self.class_masks = [self.y > 0, self.y < 0]
        for class_mask, marker in zip(self.class_masks, "o^", strict=True):
            data_axes.plot(*data.points[class_mask].T, marker, ms=4)
        margins = np.linspace(-3, 5, 200)
        for loss in list(LOSSES.values())[:6]:
            axes["B"].plot(margins, loss.compute_value(margins), lw=1)
        line_styles = ["--", "--"] + ["-"] * boundary_count
        self.contour_lines = [data_axes.plot([], [], style)[0] for style in line_styles]
        self.half_plane = data_axes.fill([0, 0, 0, 0], [0, 0, 0, 0], alpha=0.1)[0]
        self.margin_markers = [axes["B"].plot([], [], marker, ms=4)[0] for marker in "o^"]
        self.curves = [axes["C"].plot([], [])[0] for _ in range(2)]
        self.animated_artists = [
            self.half_plane,
            *self.contour_lines,
            *self.margin_markers,
            *self.curves,
        ]
        for artist in self.animated_artists:
            artist.set_animated(use_blitting)
        self.canvas.show()
        QApplication.processEvents()
        self.canvas.draw()
        self.background = use_blitting and self.canvas.copy_from_bbox(self.canvas.figure.bbox)

    def render_frame(self):
        margins = self.y * (self.x @ self.theta)
        losses = np.logaddexp(0, -margins)
        self.theta += 0.05 * (self.y / (1 + np.exp(margins))) @ self.x / len(margins)
        self.history = [*self.history[-180:], (losses.mean(), (margins <= 0).mean())]
        x_limits = np.array([-4.0, 4.0])
        for line, level in zip(self.contour_lines, [1, -1, *np.arange(6) / 9], strict=False):
            line.set_data(
                x_limits, (level - self.theta[2] - self.theta[0] * x_limits) / self.theta[1]
            )
        self.half_plane.set_xy([*self.contour_lines[2].get_xydata(), (4, 4), (-4, 4)])
        for margin_markers, class_mask in zip(self.margin_markers, self.class_masks, strict=True):
            margin_markers.set_data(margins[class_mask], losses[class_mask])
        for curve, values in zip(self.curves, zip(*self.history, strict=True), strict=True):
            curve.set_data(np.arange(len(values)), values)
        self.redraw_canvas()

    def redraw_canvas(self):
        if self.background:
            self.canvas.restore_region(self.background)
            for artist in self.animated_artists:
                artist.axes.draw_artist(artist)
        else:
            self.canvas.draw()
        self.canvas.blit()


class MatplotlibRegionsPeer(MatplotlibPeer):
    """Also draws a trained classifier's decision regions, at the app's grid resolution."""

    def __init__(self, frame):
        super().__init__(frame.scene.data, use_blitting=True)
        self.decision_weights = frame.decision_weights
        self.grid = np.linspace(-4, 4, 85)
        self.features = frame.scene.model.feature_map(
            np.reshape(np.meshgrid(self.grid, self.grid), (2, -1))
        )
        self.other_artists = [*self.margin_markers, *self.curves]

    def redraw_canvas(self):
        scores = (self.decision_weights @ self.features).reshape(-1, 85, 85)
        data_axes = self.data_axes
        if len(scores) == 1:
            grid_values = scores[0]
            fill_levels = [-1e9, 0, 1e9]
            contour_levels = [-1, 0, 1]
        else:  # contouring the argmax is faster, though less precise, than contouring each class
            grid_values = scores.argmax(axis=0)
            fill_levels = np.arange(len(scores) + 1) - 0.5
            contour_levels = fill_levels[1:-1]
        regions = [
            data_axes.contourf(self.grid, self.grid, grid_values, fill_levels, alpha=0.1),
            data_axes.contour(self.grid, self.grid, grid_values, contour_levels),
        ]
        self.animated_artists = [*regions, *self.other_artists]
        super().redraw_canvas()
        for artist in regions:
            artist.remove()
