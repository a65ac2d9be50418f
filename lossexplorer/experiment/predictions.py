"""Predicted labels, decision scores, ROC curves and calibration curves of a frame."""

import math

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.losses.links import compute_class_probabilities
from lossexplorer.core.margins import compute_max_other_scores
from lossexplorer.core.metrics.calibration import CalibrationCurve, compute_calibration_curve
from lossexplorer.core.metrics.roc import RocAnalysis
from lossexplorer.experiment.design_matrix import DesignMatrix
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.view_options import ViewOptions

_MAX_DECISION_SCORE = 1e290  # keeps sums and differences of scores finite


def get_positive_class_index(frame: Frame, selected_class: int) -> int:
    """Return the index of class +1 if there are two classes, otherwise of `selected_class`."""
    return 1 if len(frame.scene.model.classes) == 2 else frame.get_class_index(selected_class)


def predict_labels(
    frame: Frame, points: Array, threshold: float = 0.0, class_index: int = 1
) -> IntArray:
    """Return the predicted labels of `points`, of shape (n_samples, 2) and in original units."""
    classes = frame.scene.model.classes
    unlabeled = LabeledDataset(
        points, np.full(len(points), classes[0], np.int8), frame.scene.data.class_names
    )
    scores = DesignMatrix(frame.scene, unlabeled).objective.compute_class_scores(frame.theta)
    scores[class_index] -= threshold
    return np.asarray(np.take(classes, scores.argmax(axis=0)))


def compute_decision_scores(class_scores: Array, class_index: int) -> Array:
    """Return the finite multiclass margins of `class_index`. For two classes, they equal ±s."""
    with np.errstate(invalid="ignore"):
        margins = class_scores[class_index] - compute_max_other_scores(class_scores, class_index)
    return np.asarray(np.nan_to_num(margins).clip(-_MAX_DECISION_SCORE, _MAX_DECISION_SCORE))


def compute_split_roc(frame: Frame, split: DesignMatrix, class_index: int) -> RocAnalysis:
    batches = split.objective.iter_batches()
    margins = [
        compute_decision_scores(batch_objective.compute_class_scores(frame.theta), class_index)
        for _, batch_objective in batches
    ]
    return RocAnalysis(np.concatenate(margins), split.class_indices == class_index)


def compute_displayed_roc(frame: Frame, options: ViewOptions) -> RocAnalysis:
    return compute_split_roc(
        frame,
        frame.get_split(options.uses_test_split),
        get_positive_class_index(frame, options.selected_class),
    )


def compute_split_auc(frame: Frame, split: DesignMatrix) -> float:
    """Return the ROC AUC, macro-averaged one-vs-rest if there are more than two classes."""
    class_count = len(frame.scene.model.classes)
    aucs = [
        compute_split_roc(frame, split, class_index).auc
        for class_index in (range(class_count) if class_count > 2 else (1,))
    ]
    defined_aucs = [auc for auc in aucs if not math.isnan(auc)]
    return sum(defined_aucs) / len(defined_aucs) if defined_aucs else math.nan


def compute_frame_calibration(frame: Frame, class_index: int) -> CalibrationCurve:
    """Return the calibration curve on the test split if it exists, else on the training split."""
    split = frame.get_split(prefer_test=True)
    loss = frame.objective.loss
    batches = split.objective.iter_batches()
    probabilities = [
        compute_class_probabilities(loss, batch_objective.compute_class_scores(frame.theta))[
            class_index
        ]
        for _, batch_objective in batches
    ]
    return compute_calibration_curve(
        np.concatenate(probabilities), split.class_indices == class_index
    )
