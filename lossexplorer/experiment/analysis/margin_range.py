"""Choose a range for the margin plot that contains most margins at the end of training."""

import numpy as np

from lossexplorer.core.arrays import select_subsample_indices
from lossexplorer.experiment.run import Run

type PlotRange = tuple[float, float, float, float]  # left, right, bottom, top

# A larger range would make the shapes of the loss curves unreadable.
MAX_PLOTTED_MARGIN = 100.0
MAX_PLOTTED_LOSS = 25.0
MAX_RANGE_POINTS = 2000  # a larger data set is subsampled
MARGIN_QUANTILES = (0.02, 0.96)
MIN_LEFT_TO_RIGHT_RATIO = 0.2  # keeps negative margins visible


def compute_margin_plot_range(run: Run, selected_class: int, default_range: PlotRange) -> PlotRange:
    """Return a range that contains `default_range`. `selected_class` applies to one-vs-rest."""
    if not run.scene.is_trainable:
        return default_range
    indices = select_subsample_indices(len(run.objective), MAX_RANGE_POINTS)
    objective = run.objective.select_subset(indices)
    theta = run.best_theta
    if objective.one_vs_rest_objectives:
        class_index = run.latest_frame.get_class_index(selected_class)
        theta = objective.get_coefficient_matrix(theta)[class_index]
        objective = objective.one_vs_rest_objectives[class_index]
    quantiles = np.quantile(objective.evaluate(theta).margins, MARGIN_QUANTILES)
    low_margin, high_margin = quantiles.clip(-MAX_PLOTTED_MARGIN, MAX_PLOTTED_MARGIN)
    endpoint_losses = objective.loss.compute_value(np.array([low_margin, high_margin]))
    max_loss = min(float(endpoint_losses.max()), MAX_PLOTTED_LOSS)

    default_left, default_right, default_bottom, default_top = default_range
    top = max(default_top, 1.1 * max_loss)
    right = max(default_right, 1.05 * float(high_margin))
    left = min(default_left, 1.1 * float(low_margin), -MIN_LEFT_TO_RIGHT_RATIO * right)
    return left, right, top * default_bottom / default_top, top
