"""Format a `WorkedStep` as table rows and equations, in plain text or LaTeX."""

import re
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.softmax import SoftmaxLoss
from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.analysis.worked_step import WorkedStep
from lossexplorer.experiment.settings import OPTIMIZER_HELP
from lossexplorer.text.formatting import format_count, format_number
from lossexplorer.text.step_trace import Equation, build_equations, describe_step

COLUMN_HEADINGS = ("point", "x", "y", "s", "m", "L(m)", "L′(m)", "term")
LABEL_COLUMN_INDEX = 2
COPIED_DIGITS = 6
MAX_COPIED_ROWS = 1000
MAX_VECTOR_ENTRIES = 10
_LATEX_REPLACEMENTS = frozendict(
    {
        "μ": r"\mu ",
        "θ": r"\theta ",
        "ε": r"\varepsilon ",
        "φ": r"\varphi ",
        "Σ": r"\sum ",
        "λ₁": r"\lambda_1 ",
        "λ₂": r"\lambda_2 ",
        "⁻¹": "^{-1}",
        "²": "^2",
        "ᵗ": "^t",
        "′": "'",
        "←": r"\leftarrow ",
        "·": r"\cdot ",
        "∂": r"\partial ",
        "√": r"\surd ",
        "ln": r"\ln",
        "−": "-",
        "∞": r"\infty ",
        "…": r"\dots ",
        **{word: rf"\mathrm{{{word}}}" for word in ("width", "vote", "terms", "sign")},
    }
)
_LATEX_PATTERN = re.compile("|".join(map(re.escape, _LATEX_REPLACEMENTS)))


class Matrix(NamedTuple):
    """The formatted entries of a matrix or a column vector."""

    rows: list[list[str]]


type EquationToken = str | Matrix


def describe_worked_step(step: WorkedStep) -> str:
    if step.trace:
        optimizer = step.frame.scene.algorithm.optimizer
        description = describe_step(step.trace) or f"{OPTIMIZER_HELP[optimizer.name].title}."
        return f"Step {step.next_state.step:,}: {description}"
    has_diverged = step.next_state.status == SolverStatus.DIVERGED
    text = "No step follows: the run " + ("has diverged." if has_diverged else "has ended here.")
    objective = step.frame.objective
    if not objective.is_smooth and not objective.loss.is_scale_invariant:
        text += " At a non-differentiable point g is one of many subgradients, and need not be 0."
    return text


def format_headings(step: WorkedStep) -> tuple[str, ...]:
    scene = step.frame.scene
    if scene.model.score_count > 1 or not scene.model.score_model.is_linear:
        term = "∂L/∂θ"
    else:
        term = "L′·y·(x, 1)" if scene.model.feature_map.is_identity else "L′·y·(φ(x), 1)"
    headings: tuple[str, ...] = COLUMN_HEADINGS[:-1]
    if isinstance(step.frame.objective.loss, SoftmaxLoss):  # not a function of one margin
        headings = (*COLUMN_HEADINGS[:-3], "L", "∂L/∂s")
    is_weighted = scene.settings.class_weight
    return (*headings, f"term: c·{term} / Σc" if is_weighted else f"term: {term} / n")


def format_row(step: WorkedStep, row_index: int, digits: int = 4) -> list[str]:
    """Return one cell for each of COLUMN_HEADINGS."""
    row = step.compute_row(row_index)
    if row.binary_target is None:
        data = step.frame.scene.data
        label = data.class_names[data.labels[row.sample_index]]
    else:
        label = "+1" if row.binary_target > 0 else "−1"
    values = (row.point, row.scores, row.margins, row.loss, row.loss_derivatives, row.gradient_term)
    point, *cells, term = (_format_value(np.squeeze(value), digits) for value in values)
    return [str(row.sample_index + 1), point, label, *cells, "-" if step.gradient is None else term]


def build_equation_tokens(step: WorkedStep, digits: int = 4) -> list[list[EquationToken]]:
    """Return each equation as text and matrices. A line may wrap between any two tokens."""
    return [_tokenize_equation(equation, digits) for equation in _build_step_equations(step)]


def format_equations(step: WorkedStep, digits: int = 4) -> list[str]:
    lines = []
    for formula, template, operands, result in _build_step_equations(step):
        substituted = template.format(*(_format_value(operand, digits) for operand in operands))
        lines.append(
            " = ".join(filter(None, (formula, substituted, _format_value(result, digits))))
        )
    return lines


def format_as_text(step: WorkedStep) -> str:
    rows = ["\t".join(row) for row in (format_headings(step), *_format_copied_rows(step))]
    table = [*rows, *_format_truncation_note(step)]
    equations = format_equations(step, COPIED_DIGITS)
    return "\n".join([describe_worked_step(step), "", *table, "", *equations, ""])


def format_as_latex(step: WorkedStep) -> str:
    header = [COLUMN_HEADINGS[0]]
    for heading in format_headings(step)[1:]:
        header.append(f"${_convert_to_latex(heading.removeprefix('term: '))}$")
    lines = [
        r"\begin{tabular}{" + "r" * len(COLUMN_HEADINGS) + "}",
        " & ".join(header) + r" \\ \hline",
    ]
    for row in _format_copied_rows(step):
        cells = [f"${_convert_to_latex(cell)}$" for cell in row]
        cells[LABEL_COLUMN_INDEX] = _escape_latex_text(row[LABEL_COLUMN_INDEX])
        lines.append(" & ".join(cells) + r" \\")
    lines += [r"\end{tabular}", *_format_truncation_note(step)]
    for tokens in build_equation_tokens(step, COPIED_DIGITS):
        lines.append(rf"\[ {''.join(map(_convert_token_to_latex, tokens))} \]")
    return "\n".join(lines) + "\n"


def _format_copied_rows(step: WorkedStep) -> list[list[str]]:
    row_count = min(len(step.point_indices), MAX_COPIED_ROWS)
    return [format_row(step, row_index, COPIED_DIGITS) for row_index in range(row_count)]


def _format_truncation_note(step: WorkedStep) -> list[str]:
    omitted_count = len(step.point_indices) - MAX_COPIED_ROWS
    return [f"({format_count(omitted_count, 'more row')} not shown)"] if omitted_count > 0 else []


def _build_step_equations(step: WorkedStep) -> list[Equation]:
    equations = build_equations(step.trace) if step.trace else []
    if step.gradient is not None:
        equations.insert(0, _build_gradient_equation(step, step.gradient))
    return equations


def _tokenize_equation(equation: Equation, digits: int) -> list[EquationToken]:
    # Vectors are columns beside a matrix, and otherwise tuples, which need only one line.
    has_matrix = any(np.ndim(operand) == 2 for operand in equation.operands)
    template = " = ".join(filter(None, (equation.formula, equation.template, "{}")))
    values = (*equation.operands, equation.result)
    tokens: list[EquationToken] = []
    for text, value in zip(template.split("{}")[:-1], values, strict=True):
        tokens += filter(None, re.split(r"(?<== )", text))
        if has_matrix and np.ndim(value):
            tokens.append(_format_matrix(np.asarray(value), digits))
        else:
            tokens += re.split(r"(?<=, )", _format_value(value, digits))
    return tokens


def _format_matrix(values: Array, digits: int) -> Matrix:
    """Format a matrix, or a vector as a column, with "…" past MAX_VECTOR_ENTRIES on each axis."""
    matrix = values.reshape(len(values), -1)
    rows = [
        [_format_value(entry, digits) for entry in row]
        for row in matrix[:MAX_VECTOR_ENTRIES, :MAX_VECTOR_ENTRIES]
    ]
    if matrix.shape[1] > MAX_VECTOR_ENTRIES:
        rows = [[*row, "…"] for row in rows]
    if len(matrix) > MAX_VECTOR_ENTRIES:
        rows.append(["…"] * len(rows[0]))
    return Matrix(rows)


def _convert_token_to_latex(token: EquationToken) -> str:
    if isinstance(token, str):
        return _convert_to_latex(token)
    # `array` is in the LaTeX kernel, whereas `bmatrix` requires amsmath.
    body = r" \\ ".join(" & ".join(map(_convert_to_latex, row)) for row in token.rows)
    alignment = "r" * len(token.rows[0])
    return rf"\left[\begin{{array}}{{{alignment}}} {body} \end{{array}}\right]"


def _build_gradient_equation(step: WorkedStep, gradient: Array) -> Equation:
    formula = "g = Σ terms"
    penalty = step.penalty_gradient
    if penalty is None:
        return Equation.from_value(formula, gradient)
    if step.frame.objective.l2:
        formula += " + λ₂·w"
    if step.frame.objective.l1:
        formula += " + λ₁·w / √(w² + width²)" if step.smoothing_width else " + λ₁·sign(w)"
    return Equation(formula, "{} + {}", (gradient - penalty, penalty), gradient)


def _format_value(value: Array | float, digits: int) -> str:
    if not np.ndim(value):
        return format_number(float(value), digits, group_thousands=False)
    entries = np.asarray(value)
    texts = [_format_value(entry, digits) for entry in entries[:MAX_VECTOR_ENTRIES]]
    if len(entries) > MAX_VECTOR_ENTRIES:
        texts.append("…")
    return "(" + ", ".join(texts) + ")"


def _escape_latex_text(name: str) -> str:
    """Escape a class name, so that LaTeX never interprets it as a command."""
    escaped = re.sub(r"[\\{}$&#^_%~<>]", lambda match: rf"\symbol{{{ord(match[0])}}}", name)
    return escaped.replace("−", "$-$")


def _convert_to_latex(text: str) -> str:
    text = re.sub(r"(?<=\d)e(−?\d+)", r"\\times 10^{\1}", text)
    return _LATEX_PATTERN.sub(lambda match: _LATEX_REPLACEMENTS[match[0]], text)
