"""The Bayes boundary, label noise and resampled fit overlays, on screen and in exports."""

import numpy as np
import pytest

from lossexplorer.experiment.scene import DatasetSpec, create_default_scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.formats import encode_figure
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import match_color

MEDIA = ("screen", "png", "svg", "pdf")


def make_generated_scene(*spec_fields, **settings):
    return (
        create_default_scene()
        .with_generated_data(DatasetSpec(*spec_fields))
        .with_settings(optimizer="exact", **settings)
    )


def sample_boundary_rays(class_count):
    """Return points on the bisectors between adjacent Gaussian components."""
    angles = 2 * np.pi * (np.arange(class_count) + 0.5) / class_count + 0.4
    return [
        (radius * np.sin(angle), radius * np.cos(angle))
        for angle in angles
        for radius in (1, 1.7, 2.4)
    ]


@pytest.mark.parametrize(
    ("name", "positions", "media"),
    [
        (
            "xor",
            [position for offset in (-2.2, -1, 1, 2.2) for position in ((offset, 0), (0, offset))],
            MEDIA,
        ),
        ("five", sample_boundary_rays(5), MEDIA[:1]),
    ],
)
def test_checkbox_draws_bayes_boundary(open_app, name, positions, media):
    user = open_app(scene=make_generated_scene(name, 10, 0.0, features="quadratic", l2=0.1))
    user.run_until_idle()
    assert user.capture_view().get_fraction_with_color(get_theme().text, positions, 3) < 0.3
    user.click_button("Data settings")
    user.find_button("Bayes boundary").click()
    for medium in media:
        assert (
            user.capture_view("data", medium).get_fraction_with_color(
                get_theme().text, positions, 3
            )
            == 1
        )
    assert user.canvas.overlays.legend_texts == ["Bayes boundary"]


def test_edit_hides_bayes_boundary_until_sample_is_restored(open_app):
    user = open_app(
        options=ViewOptions(shows_bayes_boundary=True, active_tab="metrics"), optimizer="exact"
    )
    user.run_until_idle()
    error_label = user.find_plot("metrics").true_error_label
    points = user.scene.points
    assert error_label.text.endswith("Bayes error of 6.7%")
    user.click((3, -3))
    user.run_until_idle()
    assert (
        user.canvas.overlays.legend_texts
        == [error_label.text]
        == ["Edited points have no known true distribution."]
    )
    assert user.find_button("restore the sample", "tabs")
    user.click_button("restore the sample", "data")
    user.run_until_idle()
    assert np.array_equal(user.scene.points, points)
    assert user.canvas.overlays.legend_texts == ["Bayes boundary"]
    assert error_label.text.startswith("True error")


def test_flipped_labels_are_struck_through(open_app):
    user = open_app(scene=make_generated_scene("separable", 20, 0.5))
    user.click_button("Data settings")
    user.select_option("label_noise", 0.3)
    user.run_until_idle()
    data = user.scene.data
    assert user.scene.dataset_spec.label_noise == 0.3
    for medium in MEDIA:
        image = user.capture_view("data", medium)
        strikethrough_mask = [
            match_color(image.get_neighborhood(point, 1), get_theme().text).any()
            for point in data.points
        ]
        assert (
            np.mean(strikethrough_mask == data.label_noise_mask)
            >= 0.9
            > np.mean(~data.label_noise_mask)
        )
    with user.create_figure("data") as figure:
        assert b">flipped<" in encode_figure(figure, ".svg")


def test_resampled_fits_are_drawn_exported_and_updated_after_edit(open_app):
    user = open_app(
        scene=make_generated_scene("overlap", 20, 1.0),
        options=ViewOptions(shows_resampled_fits=True),
    )
    user.run_until_idle()
    overlays = user.canvas.overlays
    (fits,) = overlays.resampled_fits.result
    assert overlays.legend_texts == [
        f"20 fresh samples: two fits disagree on {fits.disagreement_rate:.1%} of points"
    ]
    positions = [
        (-(w2 * -3 + b) / w1, -3) for w1, w2, b in (frame.theta for frame in fits.final_frames)
    ]
    positions = [position for position in positions if abs(position[0]) < 3.8]

    def measure_drawn_fraction(medium):
        image = user.capture_view("data", medium)
        region_colors = [get_theme().get_region_color(label) for label in (0, 1)]
        background_masks = [
            sum(match_color(image.get_neighborhood(position, 1), color) for color in region_colors)
            for position in positions
        ]
        return np.mean([not mask.all() for mask in background_masks])

    assert min(map(measure_drawn_fraction, MEDIA)) > 0.8
    user.click((3, -3))
    user.run_until_idle()
    assert overlays.legend_texts[0].startswith("20 bootstrap samples")
    assert len(overlays.resampled_fits.result[0].final_frames[0].scene.data) == 21
    user.click_button("resampled fits")
    assert measure_drawn_fraction("screen") < 0.4
    assert overlays.resampled_fits.result is None
    assert overlays.legend_texts == []


def test_resampling_is_limited_to_three_losses_and_5000_points(open_app):
    options = ViewOptions(shows_resampled_fits=True, compared_losses=("log", "square"))
    user = open_app(scene=make_generated_scene("overlap", 30, 0.5), options=options)
    user.run_until_idle()
    resampled_fits = user.canvas.overlays.resampled_fits
    assert [fits.loss.name for fits in resampled_fits.result] == ["log", "square"]
    user.workspace.view_state.update_options(
        compared_losses=("log", "square", "hinge", "exponential")
    )
    user.run_until_idle()
    assert [fits.loss.name for fits in resampled_fits.result] == ["log"]
    user.workspace.view_state.update_options(compared_losses=())
    user.workspace.async_edits.resample_dataset(size=5001)
    user.run_until_idle()
    assert resampled_fits.result is None
    user.click_button("use 1,000")
    assert len(user.scene.data) == 1000
