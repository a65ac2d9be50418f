"""Loss Explorer: see how a classification loss shapes a classifier."""

__all__ = [
    "Animation",
    "Comparison",
    "Figure",
    "Fit",
    "InputError",
    "Loss",
    "__version__",
    "compare",
    "fit",
    "loss",
    "sample",
]

# Lazy, so that `lossexplorer --help` does not import numpy.
lazy from lossexplorer.api.comparison import Comparison, compare
lazy from lossexplorer.api.datasets import sample
lazy from lossexplorer.api.figures import Animation, Figure
lazy from lossexplorer.api.fitting import Fit, fit
lazy from lossexplorer.api.losses import Loss, loss
lazy from lossexplorer.core.errors import InputError
lazy from lossexplorer.version import __version__
