"""Differentiates an expression tree: numerically for training, and symbolically for display.

The numerical derivatives use second-order forward-mode automatic differentiation (Griewank and
Walther, 2008).
"""

from copy import replace

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.formula.parser import ExpressionNode, make_node, make_number_node

type Jet = tuple[Array, Array, Array]  # value, left derivative, second derivative
# Each operation node, with the jets of its operands.
type EvaluationTrace = list[tuple[ExpressionNode, list[Jet]]]
ZERO_NODE = make_number_node(0)
ONE_NODE = make_number_node(1)
TWO_NODE = make_number_node(2)
_ZERO_ARRAY = np.zeros(1)
_ONE_ARRAY = np.ones(1)

_MAX_FOLDED_CONSTANT = 1e100  # a larger product of constants is not folded


def negate_node(tree: ExpressionNode) -> ExpressionNode:
    if tree == ZERO_NODE:
        return tree
    if tree.operator == "neg":
        return tree.operands[0]
    return make_node("neg", tree)


def stabilize_expression(tree: ExpressionNode) -> ExpressionNode:
    """Return an equivalent tree that avoids overflow and cancellation at large |m|."""
    tree = replace(tree, operands=tuple(stabilize_expression(operand) for operand in tree.operands))
    stable_tree = tree
    match tree.operator, tree.operands:
        case "^", (ExpressionNode("e"), x):
            stable_tree = make_node("exp", x)
        case "+", (ExpressionNode("exp") as x, ExpressionNode("number") as constant):
            stable_tree = make_node("+", constant, x)
        case "log2", (x,):
            stable_tree = make_node(
                "/",
                stabilize_expression(replace(tree, operator="log")),
                make_number_node(float(np.log(2))),
            )
        case "log", (
            ExpressionNode("+", (ExpressionNode("number", (), 1), ExpressionNode("exp", (x,)))),
        ):
            stable_tree = make_node("softplus", x)
        case "log", (
            ExpressionNode("+", (ExpressionNode("exp", (x,)), ExpressionNode("exp", (y,)))),
        ):
            stable_tree = make_node("+", x, make_node("softplus", make_node("-", y, x)))
        case "log", (ExpressionNode("sigmoid", (x,)),):
            stable_tree = negate_node(make_node("softplus", negate_node(x)))
        case "log", (ExpressionNode("exp", (x,)),):
            stable_tree = x
        case "-", (ExpressionNode("number", (), 1), ExpressionNode("sigmoid", (x,))):
            stable_tree = make_node("sigmoid", negate_node(x))
        case "-", (ExpressionNode("number", (), 1), ExpressionNode("tanh", (x,))):
            stable_tree = make_node(
                "*", TWO_NODE, make_node("sigmoid", make_node("*", make_number_node(-2), x))
            )
        case "/", (
            numerator,
            ExpressionNode(
                "+", (ExpressionNode("number", (), 1), ExpressionNode("exp", (x,)) as exponential)
            ),
        ):
            stable_tree = make_node("sigmoid", x if numerator == exponential else negate_node(x))
            if numerator not in (ONE_NODE, exponential):
                stable_tree = make_node("*", numerator, stable_tree)
    return replace(stable_tree, span=tree.span)


def evaluate_jet(tree: ExpressionNode, margin: Array, trace: EvaluationTrace | None = None) -> Jet:
    """Return the jet of `tree` at `margin`, shape (n_samples,), appending to `trace` if given.

    A constant component has shape (1,). The caller must suppress NumPy's floating-point warnings.
    """
    if not tree.operands:
        return (
            (margin, _ONE_ARRAY, _ZERO_ARRAY)
            if tree.operator == "m"
            else (_ONE_ARRAY * tree.constant_value, _ZERO_ARRAY, _ZERO_ARRAY)
        )
    operator = tree.operator
    operand_jets = [evaluate_jet(operand, margin, trace) for operand in tree.operands]
    if trace is not None:
        trace.append((tree, operand_jets))
    left = operand_jets[0]
    right = operand_jets[-1]
    match operator:
        case "+":
            return left[0] + right[0], left[1] + right[1], left[2] + right[2]
        case "-":
            return left[0] - right[0], left[1] - right[1], left[2] - right[2]
        case "neg":
            return _negate_jet(left)
        case "*":
            return _multiply_jets(left, right)
        case "/":
            value = left[0] / right[0]
            derivative = (left[1] - _multiply_zero_safe(value, right[1])) / right[0]
            return (
                value,
                derivative,
                (
                    left[2]
                    - 2 * _multiply_zero_safe(derivative, right[1])
                    - _multiply_zero_safe(value, right[2])
                )
                / right[0],
            )
        case "^" if tree.operands[1].depends_on_margin:
            return _apply_unary_function(
                "exp", _multiply_jets(right, _apply_unary_function("log", left))
            )
        case "^" | "sqrt":
            return _apply_power_rule(left, float(right[0][0]) if operator == "^" else 0.5)
        case "min":
            return _negate_jet(_select_max_jet(_negate_jet(left), _negate_jet(right)))
        case "max":
            return _select_max_jet(left, right)
        case "abs":
            return _select_max_jet(left, _negate_jet(left))
        case "relu":
            return _select_max_jet(left, (_ZERO_ARRAY,) * 3)
    return _apply_unary_function(operator, left)


def _negate_jet(jet: Jet) -> Jet:
    return -jet[0], -jet[1], -jet[2]


def _multiply_zero_safe(left: Array, right: Array) -> Array:
    """Multiply with 0·∞ = 0, so that a constant piece keeps derivatives of 0."""
    product = left * right
    return (
        np.where((left == 0) | (right == 0), 0.0, product) if np.isnan(product).any() else product
    )


def _multiply_jets(left: Jet, right: Jet) -> Jet:
    second_derivative = (
        _multiply_zero_safe(left[2], right[0])
        + 2 * _multiply_zero_safe(left[1], right[1])
        + _multiply_zero_safe(left[0], right[2])
    )
    return (
        left[0] * right[0],
        _multiply_zero_safe(left[1], right[0]) + _multiply_zero_safe(left[0], right[1]),
        second_derivative,
    )


def _select_max_jet(left: Jet, right: Jet) -> Jet:
    # At a tie, select the operand that is larger at slightly smaller margins.
    selects_left = (left[0] > right[0]) | (left[0] == right[0]) & (
        (left[1] < right[1]) | (left[1] == right[1]) & (left[2] > right[2])
    )
    return (
        np.maximum(left[0], right[0]),
        np.where(selects_left, left[1], right[1]),
        np.where(selects_left, left[2], right[2]),
    )


def _apply_chain_rule(inner: Jet, value: Array, derivative: Array, second_derivative: Array) -> Jet:
    return (
        value,
        _multiply_zero_safe(derivative, inner[1]),
        _multiply_zero_safe(second_derivative, inner[1] ** 2)
        + _multiply_zero_safe(derivative, inner[2]),
    )


def _apply_power_rule(base: Jet, exponent: float) -> Jet:
    x = base[0] + 0.0  # converts −0.0 to 0.0
    outer_derivatives = (
        _multiply_zero_safe(_ONE_ARRAY * exponent, x ** (exponent - 1)),
        _multiply_zero_safe(_ONE_ARRAY * exponent * (exponent - 1), x ** (exponent - 2)),
    )
    value, derivative, second_derivative = _apply_chain_rule(base, x**exponent, *outer_derivatives)
    if exponent == 0.5:  # √(x²) has a kink at 0, where the chain rule does not apply
        kink_mask = (x == 0) & (base[1] == 0)
        return (
            value,
            np.where(kink_mask, -np.sqrt(base[2] / 2), derivative),
            np.where(kink_mask, 0.0, second_derivative),
        )
    return value, derivative, second_derivative


def _apply_unary_function(operator: str, inner: Jet) -> Jet:
    """Apply exp, log, tanh, sigmoid or softplus to the jet `inner`."""
    x = inner[0]
    if operator == "exp":
        value = np.exp(x)
        return _apply_chain_rule(inner, value, value, value)
    if operator == "log":
        derivative = inner[1] / x
        return np.log(x), derivative, inner[2] / x - derivative**2
    decay = np.exp(-np.abs(2 * x if operator == "tanh" else x))
    sigmoid_derivative = decay / (1 + decay) ** 2
    if operator == "tanh":
        return _apply_chain_rule(
            inner, np.tanh(x), 4 * sigmoid_derivative, -8 * sigmoid_derivative * np.tanh(x)
        )
    sigmoid = np.maximum(decay, x > 0) / (1 + decay)
    if operator == "sigmoid":
        return _apply_chain_rule(
            inner, sigmoid, sigmoid_derivative, -sigmoid_derivative * np.tanh(x / 2)
        )
    return _apply_chain_rule(inner, np.log1p(decay) + np.maximum(x, 0), sigmoid, sigmoid_derivative)


def differentiate_expression(tree: ExpressionNode) -> ExpressionNode:
    """Return the symbolic derivative, valid except at kinks and partly simplified, for display."""
    if not tree.depends_on_margin or tree.operator == "m":
        return ONE_NODE if tree.depends_on_margin else ZERO_NODE
    left = tree.operands[0]
    right = tree.operands[-1]
    derivatives = [differentiate_expression(operand) for operand in tree.operands]
    left_derivative = derivatives[0]
    right_derivative = derivatives[-1]
    match tree.operator:
        case "+" | "-":
            return _add_nodes(
                left_derivative,
                right_derivative if tree.operator == "+" else negate_node(right_derivative),
            )
        case "neg":
            return negate_node(left_derivative)
        case "*":
            return _add_nodes(
                _multiply_nodes(left_derivative, right), _multiply_nodes(left, right_derivative)
            )
        case "/" if right.depends_on_margin:
            numerator = _add_nodes(
                _multiply_nodes(left_derivative, right),
                negate_node(_multiply_nodes(left, right_derivative)),
            )
            return _divide_nodes(numerator, make_node("^", right, TWO_NODE))
        case "/":
            return _divide_nodes(left_derivative, right)
        case "^" if right.depends_on_margin:
            exponent_term = (
                right_derivative
                if left.operator == "e"
                else _multiply_nodes(right_derivative, make_node("log", left))
            )
            return _multiply_nodes(
                _add_nodes(
                    exponent_term, _divide_nodes(_multiply_nodes(right, left_derivative), left)
                ),
                tree,
            )
        case "^":
            reduced_exponent = (
                make_number_node(right.constant_value - 1)
                if right.operator == "number"
                else make_node("-", right, ONE_NODE)
            )
            if (
                right == TWO_NODE
                and left.operator in ("max", "relu")
                and (left.operator == "relu" or ZERO_NODE in left.operands)
            ):
                # The factor max(0, x) is already 0 where x < 0, so no indicator is needed.
                left_derivative = differentiate_expression(
                    next(x for x in left.operands if x.depends_on_margin)
                )
            return _multiply_nodes(
                _multiply_nodes(right, left_derivative),
                left if reduced_exponent == ONE_NODE else make_node("^", left, reduced_exponent),
            )
        case "max" | "min":
            left_indicator = make_node("<", right, left)
            right_indicator = make_node("<", left, right)
            if tree.operator == "min":
                left_indicator, right_indicator = right_indicator, left_indicator
            return _add_nodes(
                _multiply_nodes(left_derivative, left_indicator),
                _multiply_nodes(right_derivative, right_indicator),
            )
        case "log" | "log2":
            return _divide_nodes(
                left_derivative,
                left
                if tree.operator == "log"
                else _multiply_nodes(left, make_node("log", TWO_NODE)),
            )
        case "sqrt":
            return _divide_nodes(left_derivative, _multiply_nodes(TWO_NODE, tree))
    outer_derivatives = {
        "exp": tree,
        "abs": make_node("sign", left),
        "relu": make_node("<", ZERO_NODE, left),
        "softplus": make_node("sigmoid", left),
        "sigmoid": make_node("*", tree, make_node("sigmoid", negate_node(left))),
        "tanh": make_node("-", ONE_NODE, make_node("^", tree, TWO_NODE)),
    }
    return _multiply_nodes(left_derivative, outer_derivatives[tree.operator])


def _add_nodes(left: ExpressionNode, right: ExpressionNode) -> ExpressionNode:
    if ZERO_NODE in (left, right):
        return right if left == ZERO_NODE else left
    return (
        make_node("-", left, right.operands[0])
        if right.operator == "neg"
        else make_node("+", left, right)
    )


def _multiply_nodes(left: ExpressionNode, right: ExpressionNode) -> ExpressionNode:
    if ZERO_NODE in (left, right):
        return ZERO_NODE
    if "neg" in (left.operator, right.operator):
        return negate_node(
            _multiply_nodes(negate_node(left), right)
            if left.operator == "neg"
            else _multiply_nodes(left, negate_node(right))
        )
    if ONE_NODE in (left, right):
        return right if left == ONE_NODE else left
    if (
        left.operator == right.operator == "number"
        and left.constant_value * right.constant_value < _MAX_FOLDED_CONSTANT
    ):
        return make_number_node(left.constant_value * right.constant_value)
    return (
        make_node("*", right, left) if right.operator == "number" else make_node("*", left, right)
    )


def _divide_nodes(numerator: ExpressionNode, denominator: ExpressionNode) -> ExpressionNode:
    if numerator.operator == "neg":
        return negate_node(_divide_nodes(numerator.operands[0], denominator))
    return ZERO_NODE if numerator == ZERO_NODE else make_node("/", numerator, denominator)
