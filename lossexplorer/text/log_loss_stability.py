"""Legend labels for the three computations of the log loss."""

from lossexplorer.core.arrays import Array
from lossexplorer.experiment.analysis.log_loss_stability import evaluate_log_loss_variants


def compute_log_loss_variants(scores: Array) -> dict[str, Array]:
    """Return the results of `evaluate_log_loss_variants`, keyed by legend label."""
    variants = evaluate_log_loss_variants(scores)
    return {
        "from a float32 p": variants.from_probability,
        "clamped, as PyTorch does": variants.clamped,
        "from the logit": variants.from_score,
    }
