"""The quantities that a lesson's expressions can name. docs/lessons.md lists them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.convexity import compare_chord_to_curve
from lossexplorer.core.losses.links import compute_optimal_score, find_inverse_link
from lossexplorer.core.losses.softmax import compute_softmax
from lossexplorer.core.metrics.classification import (
    ClassificationMetrics,
    compute_classification_metrics,
)
from lossexplorer.core.metrics.roc import ConfusionCounts, RocAnalysis
from lossexplorer.experiment.analysis.log_loss_stability import (
    MAX_CLAMPED_LOSS,
    evaluate_log_loss_variants,
)
from lossexplorer.experiment.analysis.true_error import compute_true_error_rates
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import (
    compute_displayed_roc,
    compute_frame_calibration,
    get_positive_class_index,
)
from lossexplorer.experiment.view_options import ViewOptions


class QuantityContext(NamedTuple):
    frame: Frame
    highlighted_index: int | None
    view_options: ViewOptions

    @property
    def margin(self) -> float:
        return self.get_highlighted_value(self.frame.evaluation.margins)

    def get_highlighted_value(self, values: Array) -> float:
        """Return the highlighted point's element of `values`, or NaN if there is none."""
        is_defined = self.highlighted_index is not None and self.highlighted_index < len(values)
        return float(values[self.highlighted_index]) if is_defined else math.nan

    def compute_losses(self) -> Array:
        return self.frame.objective.compute_losses(self.frame.class_scores)

    def compute_label_probabilities(self) -> Array:
        """Return the softmax probability of each point's true class, of shape (n_samples,)."""
        class_indices = self.frame.train_split.class_indices
        return np.asarray(
            compute_softmax(self.frame.class_scores)[class_indices, np.arange(len(class_indices))]
        )

    def compute_metrics(self) -> ClassificationMetrics:
        return compute_classification_metrics(
            self.frame.objective,
            self.frame.theta,
            self.view_options.threshold,
            self.positive_class_index,
        )

    @property
    def positive_class_index(self) -> int:
        return get_positive_class_index(self.frame, self.view_options.selected_class)

    def compute_roc(self) -> RocAnalysis:
        return compute_displayed_roc(self.frame, self.view_options)

    def compute_confusion_counts(self) -> ConfusionCounts:
        return self.compute_roc().compute_confusion_counts(self.view_options.threshold)

    def compute_best_score(self, positive_probability: float) -> float:
        return compute_optimal_score(self.frame.objective.loss, positive_probability)

    def compute_brier_score(self) -> float:
        if not find_inverse_link(self.frame.objective.loss):
            return math.nan
        return compute_frame_calibration(self.frame, self.positive_class_index).brier_score

    def compute_weight_norm(self) -> float:
        return float(np.linalg.norm(self.frame.decision_weights[:, :-1])) or math.nan

    def compute_chord_midpoints(self) -> tuple[float, float]:
        """Return the loss at the chord's midpoint, and the mean of the losses at its endpoints."""
        a, b = self.view_options.chord_margins or (math.nan, math.nan)
        left, middle, right = self.frame.objective.loss.compute_value(np.array([a, (a + b) / 2, b]))
        return middle, (left + right) / 2

    def compute_convexity_violation(self) -> float:
        """Return the chord's distance below the loss curve, as on the margin plot, or else 0."""
        if not self.view_options.chord_margins:
            return math.nan
        chord = compare_chord_to_curve(
            self.frame.objective.loss, *sorted(self.view_options.chord_margins)
        )
        return chord.curve_value - chord.chord_value if chord.relation == "below" else 0.0

    def get_test_metric(self, metric_name: str) -> float:
        return getattr(self.frame.test_evaluation, metric_name, math.nan)


class Quantity(NamedTuple):
    description: str
    compute_value: Callable[[QuantityContext], float]
    is_fraction: bool = False  # formatted as a percentage


def _count_flipped_labels(context: QuantityContext) -> int:
    noise_mask = context.frame.scene.data.label_noise_mask
    return 0 if noise_mask is None else int(noise_mask.sum())


def _get_label_noise(context: QuantityContext) -> float:
    dataset_spec = context.frame.scene.dataset_spec
    return dataset_spec.label_noise if dataset_spec else 0.0


# Cached, because a step's text is rendered again for every frame.
_get_cached_true_errors = lru_cache(maxsize=8)(compute_true_error_rates)


def _find_float32_saturation_score() -> float:
    scores = np.arange(0, 40, 0.01)
    return float(scores[np.isinf(evaluate_log_loss_variants(scores).from_probability).argmax()])


# These are defined only if the step highlights a point.
HIGHLIGHTED_POINT_QUANTITIES = {
    "y": Quantity(
        "its label",
        lambda context: context.get_highlighted_value(context.frame.objective.targets),
    ),
    "s": Quantity(
        "its score",
        lambda context: (
            context.margin * context.get_highlighted_value(context.frame.objective.targets)
        ),
    ),
    "m": Quantity("its margin", lambda context: context.margin),
    "distance": Quantity(
        "its signed distance to the boundary",
        lambda context: context.margin / context.compute_weight_norm(),
    ),
    "cost": Quantity(
        "its loss", lambda context: context.get_highlighted_value(context.compute_losses())
    ),
    "share": Quantity(
        "its fraction of the total loss",
        lambda context: np.divide(
            context.get_highlighted_value(context.compute_losses()),
            context.compute_losses().sum(),
        ),
        is_fraction=True,
    ),
    "pull": Quantity(
        "its gradient magnitude",
        lambda context: context.get_highlighted_value(context.frame.compute_gradient_magnitudes()),
    ),
    "chance": Quantity(
        "the probability of its true class",
        lambda context: context.get_highlighted_value(context.compute_label_probabilities()),
    ),
}
QUANTITY_GROUPS = {
    "The run": {
        "n": Quantity("the number of points", lambda context: len(context.frame.objective)),
        "classes": Quantity(
            "the number of classes", lambda context: len(context.frame.scene.model.classes)
        ),
        "steps": Quantity("the number of steps taken", lambda context: context.frame.state.step),
        "errors": Quantity(
            "the number of misclassified points",
            lambda context: context.frame.evaluation.error_count,
        ),
        "loss": Quantity("the mean loss", lambda context: context.frame.evaluation.mean_loss),
        "sum": Quantity("the total loss", lambda context: context.compute_losses().sum()),
        "l2": Quantity(
            "the L2 regularization strength λ₂", lambda context: context.frame.objective.l2
        ),
        "length": Quantity("the weight norm ‖w‖", QuantityContext.compute_weight_norm),
        "gap": Quantity(
            "the geometric margin",
            lambda context: context.frame.evaluation.margins.min() / context.compute_weight_norm(),
        ),
        "pulling": Quantity(
            "the number of points with a nonzero gradient",
            lambda context: int(np.count_nonzero(context.frame.compute_gradient_magnitudes())),
        ),
        "likelihood": Quantity(
            "the likelihood of the labels",
            lambda context: context.compute_label_probabilities().prod(),
        ),
    },
    "Metrics": {
        "accuracy": Quantity(
            "the fraction classified correctly",
            lambda context: context.compute_metrics().accuracy,
            is_fraction=True,
        ),
        "precision": Quantity(
            "TP / (TP + FP), for the last class",
            lambda context: context.compute_metrics().precision[-1],
            is_fraction=True,
        ),
        "recall": Quantity(
            "TP / (TP + FN), for the last class",
            lambda context: context.compute_metrics().recall[-1],
            is_fraction=True,
        ),
        "majority": Quantity(
            "the fraction in the majority class",
            lambda context: (
                context.frame.scene.data.class_counts.max() / len(context.frame.objective)
            ),
            is_fraction=True,
        ),
        "test_n": Quantity(
            "the number of test points",
            lambda context: len(context.frame.test_split.data) if context.frame.test_split else 0,
        ),
        "test_errors": Quantity(
            "the number of misclassified test points",
            lambda context: context.get_test_metric("error_count"),
        ),
        "test_loss": Quantity(
            "the mean test loss", lambda context: context.get_test_metric("mean_loss")
        ),
    },
    "Generated data": {
        "label_noise": Quantity(
            "the probability of a flipped label", _get_label_noise, is_fraction=True
        ),
        "flipped": Quantity("the number of flipped labels", _count_flipped_labels),
        "true_error": Quantity(
            "the true error rate",
            lambda context: _get_cached_true_errors(context.frame).classifier_error,
            is_fraction=True,
        ),
        "bayes_error": Quantity(
            "the Bayes error rate",
            lambda context: _get_cached_true_errors(context.frame).bayes_error,
            is_fraction=True,
        ),
    },
    "The selected point": HIGHLIGHTED_POINT_QUANTITIES,
    "The chord": {
        "a": Quantity(
            "the margin at its left end",
            lambda context: min(context.view_options.chord_margins or (math.nan,)),
        ),
        "b": Quantity(
            "the margin at its right end",
            lambda context: max(context.view_options.chord_margins or (math.nan,)),
        ),
        "middle": Quantity(
            "the loss at its midpoint", lambda context: context.compute_chord_midpoints()[0]
        ),
        "average": Quantity(
            "the average loss at its ends", lambda context: context.compute_chord_midpoints()[1]
        ),
        "clearance": Quantity(
            "its height above the curve at the midpoint",
            lambda context: (
                context.compute_chord_midpoints()[1] - context.compute_chord_midpoints()[0]
            ),
        ),
        "dip": Quantity(
            "its distance below the curve", QuantityContext.compute_convexity_violation
        ),
    },
    "Probability estimates": {
        "p": Quantity(
            "the probability of +1 in the Best score tab",
            lambda context: context.view_options.positive_probability,
            is_fraction=True,
        ),
        "best_score": Quantity(
            "the score that minimizes the expected loss at p",
            lambda context: context.compute_best_score(context.view_options.positive_probability),
        ),
        "brier": Quantity("the Brier score", QuantityContext.compute_brier_score),
    },
    "The threshold": {
        "threshold": Quantity(
            "the decision threshold on the score", lambda context: context.view_options.threshold
        ),
        "auc": Quantity("the area under the ROC curve", lambda context: context.compute_roc().auc),
        "misses": Quantity(
            "the number of false negatives",
            lambda context: int(context.compute_confusion_counts().false_negatives),
        ),
        "false_alarms": Quantity(
            "the number of false positives",
            lambda context: int(context.compute_confusion_counts().false_positives),
        ),
        "miss_cost": Quantity(
            "the cost ratio of a false negative to a false positive",
            lambda context: context.view_options.false_negative_cost,
        ),
        "bill": Quantity(
            "the total misclassification cost",
            lambda context: float(
                context.compute_confusion_counts().compute_cost(
                    context.view_options.false_negative_cost
                )
            ),
        ),
        "least_bill": Quantity(
            "the minimum cost over all thresholds",
            lambda context: (
                context.compute_roc()
                .counts_by_threshold.compute_cost(context.view_options.false_negative_cost)
                .min()
            ),
        ),
        "break_even": Quantity(
            "the cost-optimal probability threshold",
            lambda context: 1 / (1 + context.view_options.false_negative_cost),
            is_fraction=True,
        ),
        "break_even_score": Quantity(
            "the score at that probability",
            lambda context: context.compute_best_score(
                1 / (1 + context.view_options.false_negative_cost)
            ),
        ),
    },
    "Constants": {
        "float32_limit": Quantity(
            "the score at which p rounds to 1", lambda _: _find_float32_saturation_score()
        ),
        "clamp": Quantity("the maximum value of BCELoss", lambda _: MAX_CLAMPED_LOSS),
    },
}
QUANTITIES = frozendict(
    {name: quantity for group in QUANTITY_GROUPS.values() for name, quantity in group.items()}
)
