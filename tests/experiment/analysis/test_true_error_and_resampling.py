"""Label noise, true error rates and fits to resampled data."""

import json
from copy import replace

import numpy as np
import pytest
from scipy.stats import norm

import lossexplorer
from lossexplorer.cli import main
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.analysis.resampling import (
    ResamplingRequest,
    draw_resample,
    fit_resamples,
)
from lossexplorer.experiment.analysis.true_error import compute_true_error_rates
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import DatasetSpec, create_default_scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import open_lossx_file
from lossexplorer.io.scene_file import save_scene
from tests.support.reference_models import make_logistic_regression

NOISY_SPEC = DatasetSpec("overlap", 60, 0.5, 0, 0.2)


def get_mislabeled_points(*datasets):
    return {
        tuple(point) for data in datasets for point in data.points[data.label_noise_mask].tolist()
    }


def test_label_noise_mask_survives_edits_splits_and_save(tmp_path):
    scene = create_default_scene().with_generated_data(NOISY_SPEC)
    removed_index, corrected_index = np.flatnonzero(scene.data.label_noise_mask)[:2]
    expected = get_mislabeled_points(scene.data) - {
        tuple(scene.points[index]) for index in (removed_index, corrected_index)
    }
    data = scene.data.with_labels_flipped(np.arange(60) == corrected_index).without_points(
        np.arange(60) == removed_index
    )
    scene = scene.with_fields(
        data=data.with_points_added(np.zeros((1, 2)), 1), is_edited=True
    ).with_test_split(0.5)
    path = tmp_path / "noisy.lossx"
    save_scene(path, scene, ViewOptions())
    loaded_scene = open_lossx_file(path).scene
    assert loaded_scene.source == NOISY_SPEC
    assert get_mislabeled_points(loaded_scene.test_data)
    assert (
        get_mislabeled_points(loaded_scene.data, loaded_scene.test_data)
        == get_mislabeled_points(loaded_scene.with_test_split().data)
        == expected
    )
    corrupted_document = json.loads(path.read_text("utf-8"))
    corrupted_document["scene"]["mislabelled"] = [500]
    path.write_text(json.dumps(corrupted_document))
    with pytest.raises(InputError, match='"mislabelled" index must be less than'):
        open_lossx_file(path)


def test_label_noise_flag_and_keyword_train_on_noisy_data(capsys):
    data = NOISY_SPEC.generate_data()
    expected = make_logistic_regression(tol=1e-10).fit(data.points, data.labels).coef_[0]
    assert main(["fit", "overlap", "--label-noise", "0.2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["weights"] == pytest.approx(expected, abs=1e-3)
    assert lossexplorer.fit("overlap", label_noise=0.2).weights == pytest.approx(expected, abs=1e-3)
    assert main(["fit", "penguins", "--label-noise", "0.2"]) == 2
    assert "needs a generated data set" in capsys.readouterr().err


@pytest.mark.parametrize("hyperplane", [(1, 0.2, 0.5), (-1, 2, 0), (1.2, 0.9, 0)])
def test_true_error_on_two_gaussians_matches_closed_form(hyperplane):
    frame = Run(
        create_default_scene().with_generated_data(NOISY_SPEC).with_initial_hyperplane(hyperplane)
    ).latest_frame
    projected_mean = np.dot(hyperplane[:2], (1.2, 0.9))
    weight_norm = np.hypot(*hyperplane[:2])
    noise_free_error = norm.cdf(
        (np.array([1, -1]) * hyperplane[2] - projected_mean) / weight_norm
    ).mean()
    errors = compute_true_error_rates(frame)
    assert errors.classifier_error == pytest.approx(0.2 + 0.6 * noise_free_error, abs=3e-4)
    assert errors.classifier_error >= errors.bayes_error
    shifted_frame = Run(
        frame.scene.with_initial_hyperplane((*hyperplane[:2], hyperplane[2] + 1))
    ).latest_frame
    assert compute_true_error_rates(shifted_frame, threshold=1).classifier_error == pytest.approx(
        errors.classifier_error, abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("moons", {"features": "rbf", "l2": 0.01}),
        ("rings", {"features": "stumps", "loss": "exponential", "steps": 20}),
        ("five", {"features": "quadratic", "l2": 0.01, "bias": False}),
    ],
)
def test_true_error_matches_error_on_large_test_set(name, settings):
    dataset_spec = DatasetSpec(name, 80, 0.6, 0, 0.1)
    scene = (
        create_default_scene()
        .with_generated_data(dataset_spec)
        .with_settings(optimizer="exact", **settings)
    )
    final_frame = Run(
        replace(scene, test_data=replace(dataset_spec, size=100_000, seed=9).generate_data())
    ).run_to_completion()
    assert compute_true_error_rates(final_frame).classifier_error == pytest.approx(
        final_frame.test_evaluation.error_count / 100_000, abs=0.005
    )


@pytest.mark.parametrize("is_edited", [False, True])
def test_resamples_are_fitted_and_bootstrapped_when_data_is_edited(is_edited):
    scene = replace(
        create_default_scene().with_generated_data(NOISY_SPEC).with_test_split(0.3),
        is_edited=is_edited,
    )
    resampled_fits = fit_resamples(ResamplingRequest.from_scene(scene))
    original_x_values = set(scene.points[:, 0])
    predictions = []
    assert len({final_frame.theta.tobytes() for final_frame in resampled_fits.final_frames}) == 20
    for resample_index, final_frame in enumerate(resampled_fits.final_frames):
        data = draw_resample(scene, resample_index)
        assert abs(len(data) - len(scene.data)) <= 1
        assert {x in original_x_values for x in data.points[:, 0]} == {is_edited}
        reference_model = make_logistic_regression(tol=1e-10).fit(data.points, data.labels)
        assert final_frame.theta == pytest.approx(
            [*reference_model.coef_[0], *reference_model.intercept_], abs=1e-3
        )
        predictions.append(reference_model.predict(scene.points))
    positive_fraction = np.mean(predictions, axis=0)
    assert resampled_fits.disagreement_rate == pytest.approx(
        np.mean(2 * positive_fraction * (1 - positive_fraction)) * 20 / 19
    )
