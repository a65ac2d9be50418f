"""Generate NumPy expressions for a loss and its derivative, as functions of the margin `m`."""

import ast

from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.formula.differentiation import (
    differentiate_expression,
    stabilize_expression,
)
from lossexplorer.core.losses.formula.parser import ExpressionNode, parse_formula

# The Python source for each operator of a user-defined formula.
_OPERATOR_TEMPLATES = frozendict(
    {
        "m": "m",
        "e": "np.e",
        "pi": "np.pi",
        "neg": "(-{})",
        "^": "np.power({}, {})",
        "<": "(1.0 * ({} < {}))",
        "max": "np.maximum({}, {})",
        "min": "np.minimum({}, {})",
        "relu": "np.maximum(0, {})",
        "sigmoid": "expit({})",
        "softplus": "np.logaddexp(0, {})",
        **{operator: f"({{}} {operator} {{}})" for operator in "+-*/"},
        **{
            name: f"np.{name}({{}})"
            for name in ("abs", "sign", "exp", "log", "log2", "sqrt", "tanh")
        },
    }
)


def generate_loss_expressions(loss: MarginLoss) -> tuple[str, str]:
    """Return the Python source of the loss's value and of its derivative."""
    if not loss.is_user_defined:
        return loss.python_expressions
    tree = stabilize_expression(parse_formula(loss.name))
    value = _generate_expression(tree)
    # Adding 0 * m broadcasts a constant derivative to the shape of `m`.
    derivative = f"{_generate_expression(differentiate_expression(tree))} + 0 * m"
    # The round trip through `ast` removes redundant parentheses.
    return ast.unparse(ast.parse(value)), ast.unparse(ast.parse(derivative))


def _generate_expression(tree: ExpressionNode) -> str:
    if tree.operator == "number":
        return repr(float(tree.constant_value))
    return _OPERATOR_TEMPLATES[tree.operator].format(*map(_generate_expression, tree.operands))
