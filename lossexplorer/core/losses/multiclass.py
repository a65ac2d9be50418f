"""The joint multiclass losses, which compare the true class's score with the other scores."""

from lossexplorer.core.losses.base import register_loss
from lossexplorer.core.losses.margin import HingeLoss, LogLoss
from lossexplorer.core.losses.strategy import MulticlassStrategy


@register_loss
class CrossEntropyLoss(LogLoss):
    name = "cross-entropy"
    title = "Cross-entropy"
    aliases = ("softmax",)
    formula = r"-\ln\ \text{softmax}(s)_y"
    description = "The negative log-probability of the true class. For two classes, the log loss."
    colors = ("#287070", "#08a0a0")
    strategy = MulticlassStrategy.SOFTMAX


@register_loss
class MulticlassHingeLoss(HingeLoss):
    name = "multiclass-hinge"
    aliases = ("crammer-singer",)
    formula = r"\max(0,\ 1 - s_y + \max_{k \neq y} s_k)"
    description = "The hinge of the margin over the top-scoring other class. By Crammer and Singer."
    colors = ("#608000", "#c0f868")
    strategy = MulticlassStrategy.CRAMMER_SINGER


@register_loss
class WestonWatkinsLoss(HingeLoss):
    name = "weston-watkins"
    title = "Weston–Watkins"
    formula = r"\Sigma_{k \neq y} \max(0,\ 1 - s_y + s_k)"
    description = "The sum of the hinge losses of the margins over each other class."
    colors = ("#603828", "#b08068")
    strategy = MulticlassStrategy.WESTON_WATKINS
