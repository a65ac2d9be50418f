"""Loss colors are distinguishable with normal vision and with each color vision deficiency."""

from itertools import combinations, product

import numpy as np
import pytest

from lossexplorer.core.losses import CLASSIC_LOSSES, LOSSES, find_loss
from lossexplorer.ui.widgets.theme import DARK_THEME, LIGHT_THEME

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION_MATRICES = {
    "full": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
RGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)
ALL_LOSSES = [*LOSSES.values(), find_loss("m^2")]
parametrize_themes = pytest.mark.parametrize(
    "theme", [LIGHT_THEME, DARK_THEME], ids=["light", "dark"]
)


def convert_to_linear_rgb(color):
    rgb = np.array(list(bytes.fromhex(color[1:]))) / 255
    return np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)


def compute_color_difference(color_pair, vision):
    """Return the CIE76 ΔE of `color_pair`; the just-noticeable difference is about 2."""
    simulated_rgb = (
        np.array([*map(convert_to_linear_rgb, color_pair)]) @ np.transpose(VISION_MATRICES[vision])
    ).clip(0, 1)
    xyz = simulated_rgb @ RGB_TO_XYZ.T / RGB_TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.linalg.norm(np.diff([116 * y, 500 * (x - y), 200 * (y - z)]))


@parametrize_themes
@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_classic_loss_colors_differ_from_each_other_and_class_and_accent_colors(theme, vision):
    colors = [loss.colors[theme.is_dark] for loss in CLASSIC_LOSSES.values()]
    for color_pair in (
        *combinations(colors, 2),
        *product(colors, (*theme.class_colors[:2], theme.accent)),
    ):
        assert compute_color_difference(color_pair, vision) > (35 if vision == "full" else 14), (
            color_pair
        )


@parametrize_themes
@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_all_loss_colors_are_pairwise_distinguishable(theme, vision):
    for color_pair in combinations([loss.colors[theme.is_dark] for loss in ALL_LOSSES], 2):
        assert compute_color_difference(color_pair, vision) > (15 if vision == "full" else 6), (
            color_pair
        )


@parametrize_themes
def test_loss_colors_meet_text_contrast_ratio_on_card(theme):
    for loss in ALL_LOSSES:
        color_pair = loss.colors[theme.is_dark], theme.card
        darker, lighter = sorted(
            RGB_TO_XYZ[1] @ convert_to_linear_rgb(color) + 0.05 for color in color_pair
        )
        assert lighter / darker >= 4.5, loss.display_name
