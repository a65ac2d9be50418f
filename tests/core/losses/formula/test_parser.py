"""Operator precedence and ambiguity errors in the formula parser."""

import pytest

from lossexplorer.core.losses.formula.parser import parse_formula
from lossexplorer.core.losses.formula.user_defined_loss import FormulaError


@pytest.mark.parametrize(
    ("text", "parenthesized"),
    [
        ("e^-2m", "e^((-2)*m)"),
        ("e^2m + 1", "e^(2*m) + 1"),
        ("2^-3(m-1)", "2^((-3)*(m-1))"),
        ("e^-0.5m^2", "e^((-0.5)*(m^2))"),
        ("e^-2m (1-m)", "(e^((-2)*m))*(1-m)"),
        ("e^(-2)m", "(e^(-2))*m"),
        ("m^2e^-m", "(m^2)*(e^(-m))"),
        ("(1-m)^2log(2+m)", "((1-m)^2)*log(2+m)"),
        ("(1-m)^2/2", "((1-m)^2)/2"),
        ("e^-m/(1+e^-m)", "(e^(-m))/(1+e^(-m))"),
        ("e^-m / 2", "(e^(-m))/2"),
        ("1/2 (1-m)^2", "(1/2)*((1-m)^2)"),
    ],
)
def test_precedence_follows_mathematical_convention(text, parenthesized):
    assert parse_formula(text) == parse_formula(parenthesized)


@pytest.mark.parametrize(
    ("text", "first_form", "second_form"),
    [
        ("1 + 1/2m", "(1/2)m", "1/(2m)"),
        ("2^-m/2", "(2^-m)/2", "2^(-m/2)"),
        ("e^-m^2/2", "(e^-m^2)/2", "e^(-m^2/2)"),
        ("m^2m", "(m^2)m", "m^(2m)"),
        ("e^-2*m", "(e^-2)*m", "e^(-2*m)"),
        ("e^-2 m", "(e^-2) m", "e^(-2 m)"),
        ("10^-3m", "(10^-3)m", "10^(-3m)"),
        ("e^-m(1-m)", "(e^-m)(1-m)", "e^(-m(1-m))"),
        ("abs(m)^1/2", "(abs(m)^1)/2", "abs(m)^(1/2)"),
    ],
)
def test_ambiguous_formula_error_lists_both_interpretations(text, first_form, second_form):
    with pytest.raises(FormulaError) as exception_info:
        parse_formula(text)
    assert str(exception_info.value).endswith(f"Write {first_form} or {second_form}.")
    assert parse_formula(first_form) != parse_formula(second_form)
