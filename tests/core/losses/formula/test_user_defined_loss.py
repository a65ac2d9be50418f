"""User-defined loss formulas, against mpmath and the built-in losses."""

import mpmath as mp
import numpy as np
import pytest
import ziamath
from hypothesis import given, settings
from hypothesis import strategies as st

from lossexplorer.core.losses import LOSSES
from lossexplorer.core.losses.formula.user_defined_loss import FormulaError, parse_loss_formula

DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=40)
OPERATORS = {
    "({} + {})": lambda a, b: a + b,
    "({} − {})": lambda a, b: a - b,
    "({})({})": lambda a, b: a * b,
    "({} / (1 + ({})²))": lambda a, b: a / (1 + b**2),
    "MAX({}, {})": max,
    "min({}, {})": min,
    "abs({})": lambda a, _: abs(a),
    "tanh({})": lambda a, _: mp.tanh(a),
    "sigmoid({})": lambda a, _: 1 / (1 + mp.exp(-a)),
    "log2(1 + e^-({}))": lambda a, _: mp.log(1 + mp.exp(-a), 2),
    "sqrt(1 + ({})**2)": lambda a, _: mp.sqrt(1 + a**2),
}


def combine_expressions(template, left, right):
    return template.format(left[0], right[0]), lambda m: OPERATORS[template](
        left[1](m), right[1](m)
    )


EXPRESSION_TREES = st.recursive(
    st.sampled_from([("m", lambda m: m), ("-2m", lambda m: -2 * m), ("pi", lambda m: +mp.pi)]),
    lambda inner: st.builds(combine_expressions, st.sampled_from(list(OPERATORS)), inner, inner),
    max_leaves=5,
)


@DETERMINISTIC_SETTINGS
@given(EXPRESSION_TREES)
def test_random_formulas_match_mpmath_and_render(tree):
    loss = parse_loss_formula(f"({tree[0]} - m/7)^2")
    margins = np.array([-1.37, 0.21, 2.43])
    with mp.workdps(40):
        for order in range(3):
            expected = [mp.diff(lambda m: (tree[1](m) - m / 7) ** 2, x, order) for x in margins]
            actual = list(loss.iter_derivatives(margins))[order]
            assert actual == pytest.approx([float(x) for x in expected], rel=1e-8, abs=1e-10)
    for formula in filter(None, (loss.formula, loss.derivative_formula)):
        assert "<svg" in ziamath.Latex(formula).svg()


TOKENS = st.sampled_from([*"m()^-+*/,019.e² ", "max(", "log(", "sqrt(", "exp(", "abs(m)"])


@settings(DETERMINISTIC_SETTINGS, max_examples=300)
@given(st.text(max_size=20) | st.lists(TOKENS, max_size=9).map("".join))
def test_arbitrary_text_parses_or_raises_single_line_error(text):
    try:
        loss = parse_loss_formula(text)
    except FormulaError as error:
        assert "formula" in str(error)
        assert "\n" not in str(error)
        assert 0 <= error.start <= error.end <= len(text)
    else:
        assert not np.isnan(list(loss.iter_derivatives(np.array([[-1e300, 0], [1, 800]])))).any()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("perceptron", "relu(-m)"),
        ("hinge", "L(m) = max(0, 1 - m)"),
        ("log", "log(1 + exp(-m))"),
        ("log", "-ln(1/(e^-m + 1))"),
        ("exponential", "e^-m"),
        ("square", "(1 − M)²"),
    ],
)
def test_formula_matches_builtin_loss(name, text):
    user_loss = parse_loss_formula(text)
    builtin_loss = LOSSES[name]
    for field in (
        "is_convex",
        "is_strictly_convex",
        "kinks",
        "is_piecewise_linear",
        "has_unattained_infimum",
    ):
        assert getattr(user_loss, field) == getattr(builtin_loss, field), field
    margins = np.array([-745, -3, 0, 0.5, 1, 40, 745])
    for method in ("compute_value", "compute_derivative", "compute_second_derivative"):
        np.testing.assert_allclose(
            getattr(user_loss, method)(margins), getattr(builtin_loss, method)(margins)
        )


@pytest.mark.parametrize(
    ("text", "kinks", "is_convex", "flat_from_margin"),
    [
        ("max(0, 1 - m)^2", [], True, 1),
        ("max(0, 1 - 3m)", [(1 / 3, 3)], True, 1 / 3),
        ("sqrt((m - 0.3)^2)", [(0.3, 2)], True, None),
        ("min(1, max(0, 1 - m))", [(0, -1), (1, 1)], False, 1),
        ("(1 - sigmoid(m))^2", [], False, None),
        ("max(0, 1 - m) + max(0, 1 + sigmoid(exp(m - 1e12)))", [(1, 1)], True, None),
    ],
)
def test_kinks_and_convexity_are_detected_between_grid_points(
    text, kinks, is_convex, flat_from_margin
):
    loss = parse_loss_formula(text)
    np.testing.assert_allclose(loss.kinks, kinks, rtol=0, atol=1e-12)
    assert loss.is_convex == is_convex
    assert loss.flat_from_margin == pytest.approx(flat_from_margin, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "message", "expected_span"),
    [
        ("1 + log(m)", "undefined at m = 0", "log(m)"),
        ("sqrt(m+100)", "undefined at m = −10", "sqrt(m+100)"),
        ("1/(m-0.123)^2", "undefined at m = 0.123", "1/(m-0.123)^2"),
        ("-m", "no lower bound", "-m"),
        ("-log(1+m^2)", "no lower bound", "-log(1+m^2)"),
        ("9^9^9^9", "too large", "9^9^9"),
        ("m - m", "must change", "m - m"),
        ("1e-50*exp(-m^2)", "must change", "1e-50*exp(-m^2)"),
        ("sigmoid(exp(m - 1e12))", "must change", "sigmoid(exp(m - 1e12))"),
        ("1 - cos(m)", "cannot use", "cos"),
        ("(" * 99 + "m", "40 levels", "("),
        ("m" * 501, "too long", "m"),
    ],
)
def test_invalid_formula_error_has_reason_and_span(text, message, expected_span):
    with pytest.raises(FormulaError, match=message) as exception_info:
        parse_loss_formula(text)
    assert text[exception_info.value.start : exception_info.value.end] == expected_span


@pytest.mark.parametrize(
    ("text", "flat_from_margin"),
    [
        ("min(e^-m, 10)", None),
        ("max(0, e^-5m) + 1", None),
        ("abs(1 - tanh(m))", None),
        ("min(3, softplus(-m))", None),
        ("min(1, (2 + e^m)^-0.1)", None),
        ("max(e^-m, 0.001)", np.log(1000)),
        ("min(10, max(0, 1 - m)^100)", 1),
    ],
)
def test_underflowing_tail_is_not_flat_region(text, flat_from_margin):
    loss = parse_loss_formula(text)
    assert loss.has_unattained_infimum == (flat_from_margin is None)
    assert loss.flat_from_margin == pytest.approx(flat_from_margin)
