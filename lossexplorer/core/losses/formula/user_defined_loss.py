"""A user-defined loss, given as a formula in m, whose properties are inferred numerically."""

from collections.abc import Iterator
from functools import lru_cache
from typing import override

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.base import MarginLoss
from lossexplorer.core.losses.formula.differentiation import (
    differentiate_expression,
    evaluate_jet,
    stabilize_expression,
)
from lossexplorer.core.losses.formula.parser import FormulaError, format_latex, parse_formula
from lossexplorer.core.losses.formula.validation import (
    MARGIN_GRID,
    MAX_MAGNITUDE,
    find_breakpoints,
    has_sign_change,
    validate_formula,
)

__all__ = ["FormulaError", "UserDefinedLoss", "parse_loss_formula"]

_MAX_DERIVATIVE_LATEX_LENGTH = 160  # characters of LaTeX
# Decreasing limits on |margin|, tried in turn where the formula overflows to NaN.
_OVERFLOW_MARGIN_LIMITS = (700.0, 300.0, 100.0, 20.0, 5.0, 1.0)

_PROBE_STEP = 1e-13  # relative to 1 + |breakpoint|
_MIN_KINK_JUMP_RATIO = 0.9  # of the derivative's jumps over a narrow and a wide interval
_MIN_RELATIVE_KINK_JUMP = 1e-9  # relative to the left derivative
_MAX_PROBE_MARGIN = 1e3  # properties are inferred from grid margins up to this magnitude
_DERIVATIVE_RELATIVE_TOLERANCE = 1e-10  # round-off allowed in the convexity test
_DERIVATIVE_SCALE_TOLERANCE = 1e-14  # the same, relative to the derivative nearest m = 0
_UNDERFLOW_FREE_MARGIN = 5  # up to this |margin|, a second derivative of 0 is taken as exact
_MINIMUM_VALUE_TOLERANCE = 1e-12  # a tail this close to the smallest loss is at the infimum


class UserDefinedLoss(MarginLoss):
    description = "A loss that you typed. Its properties were found numerically."
    colors = ("#0048a0", "#98e0c8")
    is_user_defined = True

    def __init__(self, text: str) -> None:
        parsed_tree = parse_formula(text)
        self.name = text.strip()
        self._expression_tree = stabilize_expression(parsed_tree)
        with np.errstate(all="ignore"):
            breakpoints = find_breakpoints(self._expression_tree)
            validate_formula(self._expression_tree, breakpoints)
            self._infer_properties(breakpoints)
        self.formula = format_latex(parsed_tree)
        derivative_latex = format_latex(differentiate_expression(parsed_tree))
        self.derivative_formula = (
            derivative_latex if len(derivative_latex) <= _MAX_DERIVATIVE_LATEX_LENGTH else ""
        )

    @property
    @override
    def title(self) -> str:
        return "Your own"

    @property
    @override
    def display_name(self) -> str:
        return "custom"

    @override
    def iter_derivatives(self, margin: Array) -> Iterator[Array]:
        flat_margins = np.asarray(margin, dtype=float).ravel()
        derivatives = self._evaluate_derivatives(flat_margins)
        # Where overflow gives ∞ − ∞ or ∞ / ∞, substitute a margin nearer to 0.
        for margin_limit in _OVERFLOW_MARGIN_LIMITS:
            if not np.isnan(derivatives[0]).any():
                break
            derivatives = np.where(
                np.isnan(derivatives[0]),
                self._evaluate_derivatives(flat_margins.clip(-margin_limit, margin_limit)),
                derivatives,
            )
        if not np.isfinite(derivatives).all():
            # At a cusp, such as that of √x at 0, no finite derivative exists, so 0 is used.
            derivatives[
                np.isnan(derivatives)
                | np.isinf(derivatives) & (np.abs(derivatives[0]) < MAX_MAGNITUDE)
            ] = 0.0
        for row in derivatives:
            yield row.reshape(np.shape(margin))

    def _evaluate_derivatives(self, margin: Array) -> Array:
        """Return the value and the first two derivatives, shape (3, n_samples)."""
        derivatives = np.empty((3, margin.size))
        with np.errstate(all="ignore"):
            derivatives[0], derivatives[1], derivatives[2] = evaluate_jet(
                self._expression_tree, margin
            )
        return derivatives

    def _infer_properties(self, breakpoints: Array) -> None:
        """Set the kinks, the convexity flags and the tail behavior from numerical probes."""
        # Across a kink, the derivative's jump is independent of the step size. On a smooth curve,
        # it shrinks with the step.
        step = _PROBE_STEP * (1 + np.abs(breakpoints))
        probes = breakpoints + np.array([[-1], [1], [-1e4], [1e4], [-1e9], [1e9]]) * step
        probe_derivatives = self.compute_derivative(probes)
        narrow_jump = probe_derivatives[1] - probe_derivatives[0]
        wide_jump = probe_derivatives[3] - probe_derivatives[2]
        kink_mask = np.abs(narrow_jump) > np.maximum(
            _MIN_KINK_JUMP_RATIO * np.abs(wide_jump),
            _MIN_RELATIVE_KINK_JUMP * np.abs(probe_derivatives[0]),
        )
        # A smaller jump is underflow in a tail.
        kink_mask &= np.abs(narrow_jump) > 1 / MAX_MAGNITUDE
        self.kinks = tuple(
            (float(position), float(f"{jump:.10g}"))
            for position, jump in zip(breakpoints[kink_mask], narrow_jump[kink_mask], strict=True)
        )
        grid = MARGIN_GRID[np.abs(MARGIN_GRID) <= _MAX_PROBE_MARGIN]
        midpoints = (breakpoints[1:] + breakpoints[:-1]) / 2
        margin = np.unique(np.concatenate([grid, midpoints, breakpoints, probes[4:].ravel()]))
        derivatives = self._evaluate_derivatives(margin)
        finite_mask = np.isfinite(derivatives).all(axis=0)
        if not finite_mask.any():
            raise FormulaError(
                "The formula's derivatives are too large: they overflow at every margin tested.",
                *self._expression_tree.span,
            )
        margin = margin[finite_mask]
        value, derivative, second_derivative = derivatives[:, finite_mask]
        derivative_error = _DERIVATIVE_RELATIVE_TOLERANCE * np.abs(
            derivative
        ) + _DERIVATIVE_SCALE_TOLERANCE * np.abs(derivative[np.abs(margin).argmin()])
        self.is_piecewise_linear = not second_derivative.any()
        self.is_convex = bool(
            (np.diff(derivative) >= -derivative_error[1:]).all()
            and all(jump > 0 for _, jump in self.kinks)
        )
        # At large |m|, a second derivative of 0 is only underflow, unless a branch switches there.
        crossing_mask = has_sign_change(
            self._expression_tree, probes[4], probes[_UNDERFLOW_FREE_MARGIN]
        )
        linear_mask = (second_derivative == 0) & (
            (np.abs(margin) <= _UNDERFLOW_FREE_MARGIN) | np.isin(margin, probes[4:, crossing_mask])
        )
        linear_mask &= ~np.isin(margin, breakpoints) & (margin != 0)
        self.is_strictly_convex = self.is_convex and not linear_mask.any()
        nonflat_indices = np.flatnonzero(derivative)
        if (
            nonflat_indices.size
            and derivative[nonflat_indices[-1]] < 0
            and value[-1] <= value.min() + _MINIMUM_VALUE_TOLERANCE
        ):
            flat_breakpoints = breakpoints[
                crossing_mask & (breakpoints >= margin[nonflat_indices[-1]])
            ]
            self.has_unattained_infimum = not flat_breakpoints.size
            self.flat_from_margin = (
                float(flat_breakpoints[0])
                if flat_breakpoints.size and flat_breakpoints[0] > 0
                else None
            )


@lru_cache(maxsize=256)
def parse_loss_formula(text: str) -> UserDefinedLoss:
    """Return the loss that `text` defines, or raise FormulaError with the span of the error."""
    return UserDefinedLoss(text)
