"""The columns of the loss guide: properties computed from each loss, with example scenes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.links import describe_estimand, find_inverse_link
from lossexplorer.experiment.scene import DatasetSpec, Scene
from lossexplorer.experiment.settings import Settings
from lossexplorer.experiment.view_options import ViewOptions

LARGE_MARGINS = np.array([10.0, 20.0])  # where the tails of a loss are sampled
NEGLIGIBLE_GRADIENT = 1e-3  # |L′(m)|
UNBOUNDED_GROWTH_RATIO = 1.5  # of |L′(m)| between the two LARGE_MARGINS


class LossProperty(NamedTuple):
    heading: str
    describe_loss: Callable[[MarginLoss], str]
    dataset_name: str
    view_options: ViewOptions
    # The size of the training set and of a test set, if sampling noise would hide the property.
    sample_size: int | None = None

    def build_example_scene(self, loss: MarginLoss) -> Scene:
        default_spec = DatasetSpec.from_name(self.dataset_name)
        dataset_spec = DatasetSpec(
            default_spec.name, self.sample_size or default_spec.size, default_spec.noise
        )
        scene = Scene(dataset_spec.generate_data(), dataset_spec, settings=Settings(loss=loss.name))
        return scene.with_test_split(generate_new=True) if self.sample_size else scene


def _describe_probability_link(loss: MarginLoss) -> str:
    if (link := find_inverse_link(loss)) is None:
        return "no"
    return "yes, by its inverse link" if "L′" in link.formula else f"yes: {link.formula}"


def _describe_negative_tail(loss: MarginLoss) -> str:
    inner_gradient, outer_gradient = loss.compute_gradient_magnitude(-LARGE_MARGINS)
    if outer_gradient < NEGLIGIBLE_GRADIENT:
        return "vanishing" if inner_gradient else "zero"
    if outer_gradient > UNBOUNDED_GROWTH_RATIO * inner_gradient:
        return "unbounded"
    return "bounded"


def _describe_positive_tail(loss: MarginLoss) -> str:
    inner_gradient, outer_gradient = loss.compute_gradient_magnitude(LARGE_MARGINS)
    if outer_gradient > NEGLIGIBLE_GRADIENT:
        return "nonzero"
    return "vanishing" if inner_gradient else "zero"


_GRADIENT_VIEW_OPTIONS = ViewOptions(shows_gradient_magnitudes=True, shows_gradient_curve=True)
LOSS_PROPERTIES = (
    LossProperty(
        "It learns",
        lambda loss: describe_estimand(loss).partition(":")[0],
        "overlap",
        ViewOptions(active_tab="best-score", primary_card="tabs"),
    ),
    LossProperty(
        "Probabilities?",
        _describe_probability_link,
        "overlap",
        ViewOptions(active_tab="calibration"),
        2000,
    ),
    LossProperty("Gradient as m → −∞", _describe_negative_tail, "outlier", _GRADIENT_VIEW_OPTIONS),
    LossProperty("Gradient as m → +∞", _describe_positive_tail, "far", _GRADIENT_VIEW_OPTIONS),
    LossProperty(
        "Convex?",
        lambda loss: "yes" if loss.is_convex else "no",
        "overlap",
        ViewOptions(active_tab="landscape", chord_margins=(-2.5, 1.5)),
    ),
)
