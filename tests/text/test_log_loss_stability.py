"""Float32 saturation of the log loss variants."""

import numpy as np
import pytest

from lossexplorer.text.log_loss_stability import compute_log_loss_variants


def test_float32_probability_saturates_at_score_16_64():
    from_probability, clamped, _ = compute_log_loss_variants(
        np.array([16.63, 16.64, 17.0])
    ).values()
    assert from_probability.tolist() == [pytest.approx(23 * np.log(2)), np.inf, np.inf]
    assert clamped[2] == 100
