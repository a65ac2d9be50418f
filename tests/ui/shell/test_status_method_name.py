"""The status line names the training method."""

import re

import pytest


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({}, "Trust-region Newton"),
        ({"optimizer": "gd"}, "Gradient descent"),
        ({"loss": "perceptron"}, "Perceptron algorithm"),
    ],
)
def test_status_during_training_has_only_method_and_error_count(open_app, settings, method):
    user = open_app(**settings)
    assert re.fullmatch(rf"{method}: \d+ of 60 points misclassified\.", user.status_text)


def test_final_status_names_method_on_one_line(open_app):
    user = open_app()
    user.window.resize(1024, 768)
    user.run_until_idle()
    assert user.status_text.startswith("Done (trust-region Newton): ")
    label = user.find_widget("statusLine")
    assert label.fontMetrics().horizontalAdvance(user.status_text) <= label.width()
