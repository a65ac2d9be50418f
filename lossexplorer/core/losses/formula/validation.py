"""Finds the breakpoints of a user-defined formula, and rejects formulas that are not losses."""

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.formula.differentiation import EvaluationTrace, evaluate_jet
from lossexplorer.core.losses.formula.parser import ExpressionNode, FormulaError

MAX_MAGNITUDE = 1e100
_POSITIVE_MARGIN_GRID = np.concatenate(
    [np.arange(1, 257) / 32, np.geomspace(8.2, 1e3, 100), np.logspace(4, 12, 9)]
)
MARGIN_GRID = np.concatenate([-_POSITIVE_MARGIN_GRID[::-1], [0.0], _POSITIVE_MARGIN_GRID])
_SUBDIVISION_FRACTIONS = np.linspace(0.0, 1.0, 33)

_MAX_BREAKPOINT_COUNT = 256  # brackets that are refined
_REFINEMENT_ITERATIONS = 11  # each shrinks a bracket by a factor of 32
_SNAP_DECIMALS = 9  # a root is rounded to this many decimals if within _SNAP_TOLERANCE
_SNAP_TOLERANCE = 1e-13  # relative to 1 + |root|
_MERGE_TOLERANCE = 1e-11  # closer roots are merged; relative to 1 + |root|
_PROBE_STEP = 1e-5  # relative to 1 + |breakpoint|
_ZERO_RATIO_TOLERANCE = 1e-4  # a value this small relative to both adjacent probes counts as 0
_TAIL_DECREASE_TOLERANCE = 1e-3  # a tail that decreases by less is treated as bounded


def find_breakpoints(tree: ExpressionNode) -> Array:
    """Return the sorted margins at which `tree` may be non-smooth, shape (n_breakpoints,).

    At these margins a branch switches, or a divisor, base or logarithm argument crosses or
    approaches 0. Sign changes are bracketed on `MARGIN_GRID` and refined by repeated subdivision.
    """
    signs = _compute_branch_signs(tree, MARGIN_GRID)
    rows, cell_indices = np.nonzero(np.abs(np.diff(signs)) > 0)
    if not rows.size:
        return np.empty(0)
    low = MARGIN_GRID[cell_indices]
    high = MARGIN_GRID[cell_indices + 1]
    bracket_indices = np.arange(rows.size)
    # The roots nearest 0 are kept, which bounds the work.
    nearest_indices = np.argsort(np.abs(low + high), kind="stable")[:_MAX_BREAKPOINT_COUNT]
    rows = rows[nearest_indices]
    low = low[nearest_indices]
    high = high[nearest_indices]
    bracket_indices = bracket_indices[: nearest_indices.size]
    for _ in range(_REFINEMENT_ITERATIONS):
        points = low[:, None] + (high - low)[:, None] * _SUBDIVISION_FRACTIONS
        points[:, -1] = high
        unique_points, inverse_indices = np.unique(points, return_inverse=True)
        signs = _compute_branch_signs(tree, unique_points)[
            rows[:, None], inverse_indices.reshape(points.shape)
        ]
        change_indices = np.maximum((signs != signs[:, :1]).argmax(axis=1), 1)
        low = points[bracket_indices, change_indices - 1]
        high = points[bracket_indices, change_indices]
    rounded_roots = np.round(low, _SNAP_DECIMALS) + 0.0
    roots = np.unique(
        np.where(
            np.abs(rounded_roots - low) < _SNAP_TOLERANCE * (1 + np.abs(low)), rounded_roots, low
        )
    )
    return np.asarray(
        roots[np.diff(roots, prepend=-np.inf) > _MERGE_TOLERANCE * (1 + np.abs(roots))]
    )


def has_sign_change(tree: ExpressionNode, left: Array, right: Array) -> NDArray[np.bool_]:
    """Return whether a branch condition changes sign between each `left` and `right` margin.

    A value that only decays to 0 does not count.
    """
    return np.asarray(
        (_compute_branch_signs(tree, left) * _compute_branch_signs(tree, right) < 0).any(axis=0)
    )


def _compute_branch_signs(tree: ExpressionNode, margin: Array) -> Array:
    """Return the signs of the branch conditions and of their derivatives.

    The shape is (n_conditions, n_margins).
    """
    trace: EvaluationTrace = []
    evaluate_jet(tree, margin, trace)
    conditions = [margin * 0]
    for node, operand_jets in trace:
        if node.operator in ("max", "min"):
            conditions += [operand_jets[0][order] - operand_jets[1][order] for order in (0, 1)]
        elif node.operator in ("abs", "relu", "sqrt", "log", "^", "/"):
            operand_index = int(node.operator == "/")
            if not _is_provably_positive(node.operands[operand_index]):
                conditions += operand_jets[operand_index][:2]
    return np.asarray(np.sign(np.broadcast_arrays(*conditions)))


def _is_provably_positive(tree: ExpressionNode) -> bool:
    """Return whether `tree` is positive by its structure, even where it underflows to 0."""
    if tree.operator in ("+", "*", "/", "^", "sqrt"):
        return all(
            map(_is_provably_positive, tree.operands[:1] if tree.operator == "^" else tree.operands)
        )
    return tree.constant_value > 0 or tree.operator in ("exp", "sigmoid", "softplus")


def validate_formula(tree: ExpressionNode, breakpoints: Array) -> None:
    """Raise FormulaError unless `tree` is defined, in range, non-constant and bounded below."""
    step = _PROBE_STEP * (1 + np.abs(breakpoints))
    margin = np.concatenate([breakpoints, breakpoints - step, breakpoints + step, MARGIN_GRID])
    breakpoint_count = breakpoints.size
    trace: EvaluationTrace = []
    value = np.broadcast_to(evaluate_jet(tree, margin, trace)[0], margin.shape)
    for node, operand_jets in trace:
        for operand, (operand_values, _, _) in zip(node.operands, operand_jets, strict=True):
            if not operand.depends_on_margin and abs(operand_values[0]) > MAX_MAGNITUDE:
                raise FormulaError(
                    f"A number in the formula is too large: the limit is {MAX_MAGNITUDE:g}.",
                    *operand.span,
                )
        operand_index = int(node.operator == "/")
        if node.operator not in ("/", "log", "sqrt", "^") or _is_provably_positive(
            node.operands[operand_index]
        ):
            continue
        argument = np.broadcast_to(operand_jets[operand_index][0], margin.shape)
        at_breakpoint, left, right = np.abs(argument[: 3 * breakpoint_count]).reshape(
            3, breakpoint_count
        )
        zero_mask = argument == 0
        negative_mask = argument < 0
        zero_mask[:breakpoint_count] |= at_breakpoint < _ZERO_RATIO_TOLERANCE * np.minimum(
            left, right
        )
        if node.operator == "/":
            undefined_mask = zero_mask
            cause = "it divides by 0"
        elif node.operator == "log":
            undefined_mask = zero_mask | negative_mask
            cause = "a logarithm needs a number above 0"
        elif node.operator == "sqrt":
            undefined_mask = negative_mask & ~zero_mask
            cause = "a square root needs a number of 0 or more"
        else:
            exponent = operand_jets[1][0]
            is_variable_exponent = node.operands[1].depends_on_margin
            undefined_mask = zero_mask & (
                (exponent < 0) | is_variable_exponent
            ) | negative_mask & ~zero_mask & ((exponent % 1 > 0) | is_variable_exponent)
            cause = "this power needs a base above 0"
        if undefined_mask.any():
            undefined_margins = margin[undefined_mask]
            # Report a grid margin in preference to one just beyond the edge of the domain.
            if not zero_mask[undefined_mask].any():
                undefined_margins = (
                    MARGIN_GRID[undefined_mask[3 * breakpoint_count :]]
                    if undefined_mask[3 * breakpoint_count :].any()
                    else undefined_margins
                )
            margin_text = f"{undefined_margins[np.abs(undefined_margins).argmin()]:.4g}".replace(
                "-", "−"
            )
            raise FormulaError(
                f"The formula is undefined at m = {margin_text}: {cause}.", *node.span
            )
    if not (np.abs(value[np.abs(margin) <= 1]) <= MAX_MAGNITUDE).all():
        raise FormulaError(
            f"The formula's value is too large: it must be within ±{MAX_MAGNITUDE:g} for |m| ≤ 1.",
            *tree.span,
        )
    defined_values = value[~np.isnan(value)]
    central_values = value[~np.isnan(value) & (np.abs(margin) <= 1e3)]
    if not central_values.max() - central_values.min() > 1e-9:
        message = "The formula must change with m, by over 1e-9 between m = −1,000 and 1,000."
        raise FormulaError(message, *tree.span)
    grid_values = value[3 * breakpoint_count :]
    for outer_value, middle_value, inner_value in (
        grid_values[[0, 4, 8]],
        grid_values[[-1, -5, -9]],
    ):
        # A bounded tail converges: each 10,000-fold increase in |m| lowers it much less than the
        # previous one.
        if defined_values.min() < -MAX_MAGNITUDE or middle_value - outer_value > max(
            0.5 * (inner_value - middle_value), _TAIL_DECREASE_TOLERANCE
        ):
            message = "The formula has no lower bound, so training cannot converge."
            raise FormulaError(message, *tree.span)
