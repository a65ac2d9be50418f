"""The entries and example scenes of the loss guide."""

import pytest

from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.run import Run
from lossexplorer.text.loss_properties import LOSS_PROPERTIES

EXPECTED_PROPERTIES = {
    "zero-one": "only which class is more probable|no|zero|zero|no",
    "perceptron": "nothing|no|bounded|zero|yes",
    "hinge": "only which class is more probable|no|bounded|zero|yes",
    "log": "the log-odds|yes: σ(s)|bounded|vanishing|yes",
    "exponential": "the log-odds|yes: σ(2s)|unbounded|vanishing|yes",
    "square": "the probability|yes: (1 + s) / 2, clipped|unbounded|nonzero|yes",
    "sigmoid": "only which class is more probable|no|vanishing|vanishing|no",
}


@pytest.mark.parametrize("name", EXPECTED_PROPERTIES)
def test_loss_properties_match_textbook_values(name):
    assert (
        "|".join(trait.describe_loss(LOSSES[name]) for trait in LOSS_PROPERTIES)
        == EXPECTED_PROPERTIES[name]
    )


def test_example_scenes_contain_extreme_margins():
    misclassified_outlier_margins, correct_outlier_margins = (
        Run(trait.build_example_scene(LOSSES["log"])).run_to_completion().evaluation.margins
        for trait in LOSS_PROPERTIES[2:4]
    )
    assert misclassified_outlier_margins.min() < -3
    assert correct_outlier_margins.max() > 10
