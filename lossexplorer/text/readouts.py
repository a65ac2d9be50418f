"""The canvas readouts for the model and for one example."""

import math

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import Scene
from lossexplorer.text.formatting import format_equation, format_number

ROUNDOFF_TOLERANCE = 1e-9  # a term below this fraction of the largest weight is round-off
CANCELLATION_TOLERANCE = 1e-13  # relative to the terms that unscaling subtracts from the bias


def compute_display_hyperplane(frame: Frame, hyperplane: Array) -> Array:
    """Return `hyperplane` in the file's units, with round-off terms set to 0."""
    scaler = frame.scene.scaler
    (w1, w2, b) = map(abs, hyperplane.tolist())
    if min(w1, w2, b) < ROUNDOFF_TOLERANCE * max(w1, w2):
        magnitudes = np.abs(hyperplane)
        is_roundoff = magnitudes < ROUNDOFF_TOLERANCE * magnitudes[:2].max()
        # A small weight is significant if its feature is large.
        max_abs_features = np.maximum(frame.points.max(axis=1), -frame.points.min(axis=1))
        magnitudes = magnitudes * np.append(max_abs_features, 1.0)
        hyperplane = np.where(
            is_roundoff & (magnitudes < ROUNDOFF_TOLERANCE * magnitudes[:2].max()), 0.0, hyperplane
        )
    unscaled = scaler.inverse_transform_hyperplane(hyperplane)
    bias_shift = abs(unscaled[0] * scaler.shift[0]) + abs(unscaled[1] * scaler.shift[1])
    if abs(unscaled[2]) < CANCELLATION_TOLERANCE * bias_shift + ROUNDOFF_TOLERANCE * max(
        w1, w2
    ) * bool(bias_shift):
        unscaled[2] = 0.0
    return unscaled


def describe_model(frame: Frame, feature_names: list[str]) -> str:
    model = frame.scene.model
    bias = frame.scene.settings.bias
    if (hyperplane := frame.hyperplane) is not None:
        return format_equation(
            compute_display_hyperplane(frame, hyperplane).tolist(), feature_names, bias
        )
    name = model.feature_map.name
    count = model.feature_map.output_dimension - 1
    formula = "s = w·x" if model.feature_map.is_identity else "s = w·φ(x)"
    if bias:
        formula += " + b"
    if model.network:
        name = "learned"
        count = model.network.hidden_layer_sizes[-1]
    elif model.feature_map.is_piecewise_constant:
        count = int(frame.decision_weights[:, :-1].any(axis=0).sum())
    if model.network or not model.feature_map.is_identity:
        noun = "stump" if model.feature_map.is_piecewise_constant else f"{name} feature"
        formula += f", from {count} {noun}{'' if count == 1 else 's'}"
    return formula if len(model.classes) == 2 else f"For each class, {formula}. The highest wins"


def format_svm_c(scene: Scene) -> str:
    """Format the SVM parameter C = 1 / (λ₂·Σcᵢ), where cᵢ is training point i's class weight."""
    class_counts = scene.data.class_counts
    total_weight = float(class_counts @ scene.compute_class_weights()[: len(class_counts)])
    inverse_c = scene.settings.l2 * total_weight
    return f"C = {format_number(1 / inverse_c if inverse_c else math.inf)}"


def describe_point(frame: Frame, index: int, selected_class: int) -> str:
    objective = frame.objective
    margin = frame.evaluation.margins[index]
    if frame.scene.model.score_count == 1:
        sign = objective.targets[index]
        parts = [f"y = {'+1' if sign > 0 else '−1'}", f"s = {format_number(sign * margin)}"]
    else:
        parts = []
    loss_margins = frame.get_loss_margins(selected_class)[:, index]
    if frame.is_one_vs_rest:
        parts.append(f"multiclass margin {format_number(margin)}")
    parts.append(f"m = {format_number(loss_margins[0] if frame.is_one_vs_rest else margin)}")
    if frame.hyperplane is not None:
        unit = " sd" if frame.scene.is_standardized else ""
        parts.append(f"distance {format_number(margin / math.hypot(*frame.hyperplane[:2]))}{unit}")
    gradient_magnitude = (
        objective.loss.compute_gradient_magnitude(loss_margins).sum()
        * objective.sample_weight[index]
        * frame.train_split.total_weight
    )
    loss = float(objective.loss.compute_value(loss_margins).sum())
    if objective.loss.strategy.is_joint:  # the loss margins may not determine the loss
        loss = objective.select_subset(np.array([index])).evaluate(frame.theta).mean_loss
    parts += [f"loss {format_number(loss)}", f"gradient {format_number(gradient_magnitude)}"]
    return "   ".join(parts)
