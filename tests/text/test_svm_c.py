"""The SVM parameter C that corresponds to λ₂."""

import pytest
from sklearn.svm import SVC

from lossexplorer.text.readouts import format_svm_c
from tests.support.scene_training import fit_exactly


def test_c_is_formatted_with_three_digits_or_as_infinity(make_scene):
    assert format_svm_c(make_scene(l2=0.1)) == "C = 0.167"
    assert format_svm_c(make_scene()) == "C = ∞"
    assert format_svm_c(make_scene("empty", l2=0.1)) == "C = ∞"


@pytest.mark.parametrize(
    ("class_weight", "svc_class_weight"),
    [(None, None), ("balanced", "balanced"), ((1.0, 5.0), {0: 1, 1: 5})],
)
def test_svc_with_displayed_c_finds_same_weights(make_scene, class_weight, svc_class_weight):
    scene = make_scene(loss="hinge", l2=0.1, class_weight=class_weight)
    c = float(format_svm_c(scene).removeprefix("C = "))
    svc = SVC(kernel="linear", C=c, class_weight=svc_class_weight, tol=1e-9)
    svc.fit(scene.points, scene.data.labels)
    assert fit_exactly(scene).theta[:2] == pytest.approx(svc.coef_[0], abs=3e-3)
