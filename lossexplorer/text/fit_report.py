"""The result of a fit, as a JSON record or a text report."""

import math
from typing import Any

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.features.feature_map import NetworkInputMap
from lossexplorer.core.solvers.reference_solver import Solution
from lossexplorer.experiment.design_matrix import DesignMatrix
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import compute_split_roc
from lossexplorer.experiment.scaler import StandardScaler
from lossexplorer.text.formatting import format_count, format_equation, format_number
from lossexplorer.text.readouts import compute_display_hyperplane
from lossexplorer.text.status_message import format_status_message


def build_fit_record(frame: Frame, threshold: float | None = None) -> dict[str, Any]:
    """Return JSON-serializable values in the file's units. A non-finite loss becomes None."""
    scene = frame.scene
    evaluation = frame.evaluation
    coefficients = _compute_reported_coefficients(frame)
    rows = coefficients[0] if len(coefficients) == 1 else coefficients
    record = {
        "n": len(scene.data),
        "skipped": scene.data.skipped_row_count,
        "columns": list(scene.data.feature_names),
        "label": scene.data.label_column_name or None,
        "classes": [scene.data.class_names[label] for label in scene.model.classes],
        "loss": scene.loss.name,
        "features": scene.settings.features,
        "weights": rows[..., :-1].tolist(),
        "bias": rows[..., -1].tolist(),
        "objective": to_finite_or_none(evaluation.value),
        "errors": evaluation.error_count,
        "status": str(frame.state.status),
        "steps": frame.state.step,
    }
    if scene.model.network:
        record |= {
            "activation": scene.settings.activation,
            "layers": _serialize_hidden_layers(frame),
        }
    if scene.test_data is not None:
        test_evaluation = frame.test_evaluation
        record["test_n"] = len(test_evaluation.margins) if test_evaluation else 0
        record["test_errors"] = test_evaluation.error_count if test_evaluation else 0
        record["test_loss"] = (
            to_finite_or_none(test_evaluation.mean_loss) if test_evaluation else None
        )
    if threshold is not None:
        record |= {
            "threshold": threshold,
            "errors": _count_errors_at_threshold(frame, frame.train_split, threshold),
        }
        if frame.test_split:
            record["test_errors"] = _count_errors_at_threshold(frame, frame.test_split, threshold)
    return record


def format_fit_report(frame: Frame, reference: Solution | None, threshold: float = 0.0) -> str:
    scene = frame.scene
    data = frame.scene.data
    coefficients = frame.objective.get_coefficient_matrix(frame.theta)
    skipped_note = f" ({format_count(data.skipped_row_count, 'row')} with a missing value skipped)"
    is_penalty_ignored = scene.loss.is_scale_invariant and scene.settings.l2 + scene.settings.l1 > 0
    names = [isolate_rtl_text(data.class_names[label]) for label in scene.model.classes]
    binary_classes = f"{names[0]} (y = −1), {names[1]} (y = +1)"
    rows = [("Points", f"{len(data):,}{skipped_note if data.skipped_row_count else ''}")]
    if data.label_column_name:
        rows.append(("Label", data.label_column_name))
    rows.append(("Classes", binary_classes if len(coefficients) == 1 else ", ".join(names)))
    penalty_note = " (regularization does not apply)" if is_penalty_ignored else ""
    rows.append(("Loss", scene.loss.name + penalty_note))
    if network := scene.model.network:
        layer_sizes = " then ".join(map(str, network.hidden_layer_sizes))
        rows.append(
            (
                "Network",
                f"{layer_sizes} {network.activation} units, {network.parameter_count} parameters",
            )
        )
    elif not scene.model.feature_map.is_identity:
        rows.append(
            (
                "Features",
                f"{scene.model.feature_map.output_dimension - 1}, {scene.settings.features}",
            )
        )
    elif len(coefficients) == 1:
        rows.append(("Boundary", _format_score_equation(frame, coefficients[0])))
    else:
        lines = [_format_score_equation(frame, row) for row in coefficients]
        rows += [("Score", f"{name}: {line}") for name, line in zip(names, lines, strict=True)]
    rows.append(("Objective", format_number(frame.evaluation.value, 4)))
    if frame.test_evaluation:
        rows.append(("Test loss", format_number(frame.test_evaluation.mean_loss, 4)))
    lines = [
        *(f"{name:<11}{value}" for name, value in rows),
        "",
        format_status_message(frame, reference),
    ]
    for split_name, split in (("points", frame.train_split), ("test points", frame.test_split)):
        if threshold and split:
            counts = compute_split_roc(frame, split, 1).compute_confusion_counts(threshold)
            lines.append(
                f"At the threshold {format_number(threshold)}, "
                f"of {len(split.data):,} {split_name}: "
                f"{format_count(int(counts.false_negatives), 'false negative')}, "
                f"{format_count(int(counts.false_positives), 'false positive')}."
            )
    return "\n".join(lines)


def _format_score_equation(frame: Frame, hyperplane: Array) -> str:
    scene = frame.scene
    return format_equation(
        compute_display_hyperplane(frame, hyperplane),
        scene.data.feature_names,
        scene.settings.bias,
        digits=4,
    )


def _count_errors_at_threshold(frame: Frame, split: DesignMatrix, threshold: float) -> int:
    return int(
        compute_split_roc(frame, split, 1).compute_confusion_counts(threshold).compute_cost(1)
    )


def _serialize_hidden_layers(frame: Frame) -> list[dict[str, Any]]:
    """Return each hidden layer's parameters. The first layer's input is in the file's units."""
    model = frame.scene.model
    scaler = frame.scene.scaler
    first_layer, *other_layers = model.split_layers(frame.theta)[:-1]
    assert isinstance(model.feature_map, NetworkInputMap)
    input_scaler = StandardScaler(model.feature_map.center, model.feature_map.half_extent)
    first_layer = np.array(
        [
            scaler.inverse_transform_hyperplane(input_scaler.inverse_transform_hyperplane(row))
            for row in first_layer
        ]
    )
    return [
        {"weights": layer[:, :-1].tolist(), "bias": layer[:, -1].tolist()}
        for layer in (first_layer, *other_layers)
    ]


def _compute_reported_coefficients(frame: Frame) -> Array:
    """Return the coefficient matrix, converted to the file's units for linear features."""
    coefficients = frame.objective.get_coefficient_matrix(frame.theta)
    if not frame.scene.model.feature_map.is_identity:
        return coefficients
    return np.array([frame.scene.scaler.inverse_transform_hyperplane(row) for row in coefficients])


def to_finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
