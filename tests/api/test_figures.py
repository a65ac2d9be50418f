"""The notebook API: samples, training history, figures, animations and comparisons."""

import base64
import inspect
import io
import re

import numpy as np
import pandas
import pytest
from PIL import Image, ImageColor
from sklearn.metrics import hinge_loss

import lossexplorer
from lossexplorer import InputError
from lossexplorer.api.keywords import _FIT_KEYWORD_PARSERS, FitKeywords
from lossexplorer.core.losses import LOSSES


def count_loss_pixels(image, name):
    color = ImageColor.getrgb(LOSSES[name].colors[0])
    pixels = np.array(image.convert("RGB"), int)
    return np.count_nonzero(np.abs(pixels - color).max(axis=2) < 12)


def test_sample_matches_builtin_dataset_and_validates_arguments():
    points, labels = lossexplorer.sample("Moons")
    assert lossexplorer.fit(points, labels).weights == pytest.approx(
        lossexplorer.fit("moons").weights
    )
    assert set(labels) == {-1, 1}
    assert lossexplorer.sample("five", size=30, seed=2)[0].shape == (30, 2)
    assert "Gentoo" in lossexplorer.sample("penguins")[1]
    for name, keywords in (("moon", {}), ("moons", {"size": "many"}), ("penguins", {"seed": 1})):
        with pytest.raises(InputError):
            lossexplorer.sample(name, **keywords)


def test_history_matches_reference_gradient_descent():
    points, y = lossexplorer.sample("overlap")
    fit = lossexplorer.fit(points, y, optimizer="gd", rate=0.5, steps=20, start=(1, -1, 0))
    signed_features = np.column_stack([points, np.ones(len(y))]) * y[:, None]
    theta = np.array([1.0, -1, 0])
    assert {len(values) for values in fit.history.values()} == {21}
    assert pandas.DataFrame({name: list(values) for name, values in fit.history.items()}).shape == (
        21,
        5,
    )
    for step in fit.history["step"]:
        entry = {name: values[step] for name, values in fit.history.items()}
        assert [*entry["weights"], entry["bias"]] == pytest.approx(theta)
        assert entry["objective"] == pytest.approx(np.logaddexp(0, -signed_features @ theta).mean())
        assert entry["errors"] == np.count_nonzero(signed_features @ theta <= 0)
        theta = theta + 0.5 * (
            signed_features / (1 + np.exp(signed_features @ theta))[:, None]
        ).mean(axis=0)


def test_fit_figure_renders_saves_and_validates_arguments(qapp, tmp_path):
    fit = lossexplorer.fit(*lossexplorer.sample("overlap"), loss="hinge")
    figure = fit.figure("data", size=(400, 300), title="Mine")
    image = Image.open(io.BytesIO(figure._repr_png_()))
    assert image.size == (400, 300)
    assert count_loss_pixels(image, "hinge") > 200
    path = tmp_path / "a.svg"
    figure.save(path)
    assert ">Mine<" in path.read_text("utf-8")
    for invalid_arguments in (
        {"view": "nothing"},
        {"size": "big"},
        {"colour": "red"},
        {"size": (5, 5)},
    ):
        with pytest.raises(InputError):
            fit.figure(**invalid_arguments)


def test_exact_fit_animation_has_multiple_frames(qapp):
    animation = lossexplorer.fit(*lossexplorer.sample("overlap")).animate("data", size=(300, 250))
    encoded_gif = re.search('base64,(.*?)"', animation._repr_html_())[1]
    gif = Image.open(io.BytesIO(base64.b64decode(encoded_gif)))
    assert gif.n_frames > 20


def test_comparison_figure_and_table_include_each_loss(qapp):
    points, y = lossexplorer.sample("outlier")
    comparison = lossexplorer.compare(points, y, losses=["hinge", "square"])
    scores = [fit.scores(points) for fit in comparison.fits.values()]
    assert comparison.table["hinge"] == pytest.approx(
        [hinge_loss(y, fit_scores) for fit_scores in scores]
    )
    assert comparison.table["errors"] == [
        np.count_nonzero(y * fit_scores <= 0) for fit_scores in scores
    ]
    image = Image.open(io.BytesIO(comparison.figure("data")._repr_png_()))
    assert [
        count_loss_pixels(image, loss_name) > 500 for loss_name in ("hinge", "square", "log")
    ] == [1, 1, 0]


def test_all_keywords_and_attributes_are_declared():
    assert set(FitKeywords.__annotations__) == set(_FIT_KEYWORD_PARSERS)
    assert set(_FIT_KEYWORD_PARSERS) < set(inspect.signature(lossexplorer.fit).parameters)
    fit = lossexplorer.fit("xor", features="network", steps=1, test_share=0.5, threshold=0.1)
    assert set(fit.record) - {"auc", "test_auc"} == set(lossexplorer.Fit.__annotations__)
    assert set(lossexplorer.__all__) < set(dir(lossexplorer))
