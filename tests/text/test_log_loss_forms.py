"""Equivalent forms of the log loss and their numerical stability."""

import numpy as np
import pytest

from lossexplorer.experiment.analysis.likelihood import compute_likelihood
from lossexplorer.text.likelihood import format_equivalent_losses
from lossexplorer.text.log_loss_stability import compute_log_loss_variants
from tests.support.scene_training import fit_exactly


def test_only_log_loss_from_score_is_numerically_stable():
    from_probability, clamped, from_score = compute_log_loss_variants(
        np.array([5.0, 16.0, 18.0, 120.0])
    ).values()
    assert list(np.isinf(from_probability)) == [False, False, True, True]
    assert list(clamped[2:]) == [100, 100]
    assert from_score == pytest.approx([5.006715, 16, 18, 120])


@pytest.mark.parametrize(
    ("name", "loss"), [("outlier", "log"), ("five", "log"), ("five", "softmax")]
)
def test_equivalent_log_loss_forms_have_equal_value(make_scene, name, loss):
    likelihood = compute_likelihood(fit_exactly(make_scene(name, loss=loss)), selected_class=2)
    for index in range(len(likelihood.margins)):
        equivalent_losses = format_equivalent_losses(likelihood, index)[1]
        assert len({text.split()[-1] for _, text in equivalent_losses}) == 1
