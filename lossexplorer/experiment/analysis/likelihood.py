"""The likelihood of the training labels, with scores mapped to probabilities."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from lossexplorer.core.arrays import Array, make_batch_slices
from lossexplorer.core.losses import LOSSES
from lossexplorer.core.losses.links import (
    SIGMOID_FORMULA,
    InverseLink,
    find_inverse_link,
)
from lossexplorer.experiment.frame import Frame


class ScoreKind(Enum):
    """How the model's scores are reduced to one binary score for each point."""

    BINARY = auto()
    ONE_VS_REST = auto()  # the score of the selected class
    SOFTMAX = auto()  # the true class's score minus the logsumexp of the other scores


@dataclass(frozen=True, eq=False)
class Likelihood:
    margins: Array  # (n_samples,)
    label_signs: Array  # (n_samples,), +1 where the target t is 1 and −1 where it is 0
    inverse_link: InverseLink
    score_kind: ScoreKind
    positive_class_name: str = ""  # only for ScoreKind.ONE_VS_REST

    @property
    def scores(self) -> Array:
        return self.margins * self.label_signs

    @cached_property
    def least_likely_index(self) -> int:
        """The index of the least likely label. A user-defined loss may favor negative margins."""
        is_link_increasing = self.inverse_link(np.ones(1))[0] > 0.5
        return int(self.margins.argmin() if is_link_increasing else self.margins.argmax())

    @cached_property
    def negative_log_likelihood(self) -> float:
        """−ln of the joint probability of all labels."""
        return sum(
            float(self.compute_pointwise_nll(self.margins[batch]).sum())
            for batch in make_batch_slices(len(self.label_signs))
        )

    def compute_pointwise_nll(self, margins: Array) -> Array:
        """Return −ln P(label) for each element of `margins`."""
        if self.inverse_link.formula == SIGMOID_FORMULA:
            return LOSSES["log"].compute_value(margins)
        with np.errstate(divide="ignore"):
            return -np.log(self.inverse_link(margins))


def compute_likelihood(frame: Frame, selected_class: int) -> Likelihood | None:
    """Return the likelihood, or None if the loss has no inverse link or the scene cannot train."""
    inverse_link = find_inverse_link(frame.objective.loss)
    if inverse_link is None or not frame.scene.is_trainable:
        return None
    (margins,) = frame.get_loss_margins(selected_class)
    class_indices = frame.train_split.class_indices
    classes = frame.scene.model.classes
    if frame.is_one_vs_rest:
        class_index = frame.get_class_index(selected_class)
        class_name = frame.scene.data.class_names[classes[class_index]]
        label_signs = np.where(class_indices == class_index, 1.0, -1.0)
        return Likelihood(margins, label_signs, inverse_link, ScoreKind.ONE_VS_REST, class_name)
    if len(classes) == 2:
        return Likelihood(margins, class_indices * 2.0 - 1.0, inverse_link, ScoreKind.BINARY)
    return Likelihood(margins, np.ones(len(margins)), inverse_link, ScoreKind.SOFTMAX)
