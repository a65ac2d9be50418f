"""Axis labels of the loss surface."""

from lossexplorer.experiment.analysis.loss_surface import ParameterSlice
from lossexplorer.text.formatting import format_number


def format_axis_labels(parameter_slice: ParameterSlice) -> tuple[str, str, str]:
    """Return the x label, the y label and a description of the fixed parameters."""
    if parameter_slice.is_polar:
        weight_norm = format_number(parameter_slice.weight_norm)
        return "angle of w, in degrees", "offset", f"‖w‖ fixed at {weight_norm}"
    if len(parameter_slice.anchor_theta) != 3:
        x_index, y_index = parameter_slice.parameter_indices
        return f"entry {x_index + 1} of θ", f"entry {y_index + 1} of θ", "the rest fixed"
    return "w₁", "w₂", f"b fixed at {format_number(parameter_slice.anchor_theta[-1])}"
