"""The loss registry, and lookup by name or formula."""

import re
from functools import lru_cache

from lossexplorer.core.errors import make_unknown_name_error
from lossexplorer.core.losses import margin, margin_variants  # noqa: F401  (registers its losses)
from lossexplorer.core.losses.base import LOSSES, MarginLoss
from lossexplorer.core.losses.strategy import MulticlassStrategy

# isort: split
from lossexplorer.core.losses import multiclass  # noqa: F401  (registers its losses last)

# isort: split
lazy from lossexplorer.core.losses.formula.user_defined_loss import parse_loss_formula

__all__ = ["CLASSIC_LOSSES", "LOSSES", "MarginLoss", "MulticlassStrategy", "find_loss"]

# The six losses that the loss panel always shows.
CLASSIC_LOSSES = {name: loss for name, loss in LOSSES.items() if loss.__module__ == margin.__name__}


@lru_cache(maxsize=256)
def find_loss(
    text: str, gamma: float = 2.0, label_smoothing: float = 0.1, class_count: int = 2
) -> MarginLoss:
    """Return the loss for `class_count` classes that `text` names, or defines as a formula in m."""
    if class_count > 2:
        return find_loss(text, gamma, label_smoothing).to_multiclass(class_count)
    name = re.sub(r"[ _]", "-", text.strip().lower())
    for loss in LOSSES.values():
        if name == loss.name or name in loss.aliases:
            return loss.with_hyperparameters(gamma, label_smoothing)
    if re.fullmatch(r"[a-z-]*", name) and "m" not in name.split("-"):
        raise make_unknown_name_error("loss", text, [*LOSSES, "or a formula in m"])
    return parse_loss_formula(text)
