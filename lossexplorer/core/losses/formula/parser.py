"""A recursive-descent parser for loss formulas, and a LaTeX formatter for expression trees."""

import math
import re
from copy import replace
from dataclasses import dataclass, field

from lossexplorer.core.errors import InputError

MAX_FORMULA_LENGTH = 500
MAX_NESTING_DEPTH = 40
FUNCTION_NAMES = "max min abs exp log2 log ln sqrt sigmoid softplus relu tanh".split()  # noqa: SIM905
_CONSTANTS = frozendict({"e": math.e, "pi": math.pi})
# Tokens that can start a factor with no preceding `*`.
_IMPLICIT_FACTOR_TOKENS = ("(", "m", *_CONSTANTS, *FUNCTION_NAMES)
_TOKEN_ALIASES = frozendict(
    {"**": "^", "−": "-", "–": "-", "·": "*", "×": "*", "π": "pi", "ln": "log"}
)
_PREFIX_PATTERN = re.compile(r"\s*L\s*\(\s*m\s*\)\s*=", re.IGNORECASE)
_TOKEN_PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)"
    rf"|(?:{'|'.join(FUNCTION_NAMES)}|pi|m|e)(?![a-z])|m(?=e)|(?P<word>[a-z_]+)|\*\*|\S",
    re.IGNORECASE,
)


class FormulaError(InputError):
    """An error in the characters `text[start:end]` of a formula."""

    def __init__(self, message: str, start: int = 0, end: int = 0) -> None:
        super().__init__(message)
        self.start = start
        self.end = end


@dataclass(frozen=True)
class ExpressionNode:
    operator: str  # "number", "m", "e", "pi", "neg", an operator or a function
    operands: tuple[ExpressionNode, ...] = ()
    constant_value: float = 0.0
    span: tuple[int, int] = field(default=(0, 0), compare=False)
    height: int = field(default=0, compare=False)
    depends_on_margin: bool = field(default=False, compare=False)


def make_node(operator: str, *operands: ExpressionNode) -> ExpressionNode:
    height = 1 + max((operand.height for operand in operands), default=-1)
    depends_on_margin = operator == "m" or any(operand.depends_on_margin for operand in operands)
    return ExpressionNode(
        operator,
        operands,
        _CONSTANTS.get(operator, 0.0),
        height=height,
        depends_on_margin=depends_on_margin,
    )


def make_number_node(value: float) -> ExpressionNode:
    return (
        make_node("neg", make_number_node(-value))
        if value < 0
        else ExpressionNode("number", constant_value=abs(value))
    )


def parse_formula(text: str) -> ExpressionNode:
    """Return the expression tree of `text`, or raise FormulaError."""
    # Spaces and `*` count only toward a looser limit, so that the output of
    # `insert_explicit_operators` still parses.
    if len(re.sub(r"[ *]", "", text)) > MAX_FORMULA_LENGTH or len(text) > 4 * MAX_FORMULA_LENGTH:
        message = f"The formula is too long: keep it to {MAX_FORMULA_LENGTH} characters."
        raise FormulaError(message, MAX_FORMULA_LENGTH, len(text))
    parser = _FormulaParser(text)
    tree = parser.parse_sum()
    if parser.next_token:
        raise parser.make_syntax_error("an operator such as + or *")
    return tree


def insert_explicit_operators(text: str) -> str:
    """Return `text` with an explicit, spaced `*` or `/` in every product and quotient.

    No factor can then be parsed as part of an exponent or a divisor.
    """
    parser = _FormulaParser(text)
    for index in range(len(parser.tokens) - 1, 0, -1):
        previous_name = parser.token_names[index - 1]
        name = parser.token_names[index]
        prefix = text[: parser.tokens[index].start()].rstrip()
        suffix = text[parser.tokens[index].start() :]
        follows_operand = parser.tokens[index - 1]["number"] or previous_name in (
            *")²³m",
            *_CONSTANTS,
        )
        if name in ("*", "/"):
            text = f"{prefix} {suffix[0]} {suffix[1:].lstrip()}"
        elif follows_operand and name in _IMPLICIT_FACTOR_TOKENS:
            text = f"{prefix} * {suffix}"
    return text


class _FormulaParser:
    def __init__(self, text: str) -> None:
        self.text = text
        prefix = _PREFIX_PATTERN.match(text)
        self.tokens = list(_TOKEN_PATTERN.finditer(text, prefix.end() if prefix else 0))
        names = [token[0].lower() for token in self.tokens]
        # The empty name marks the end of the input.
        self.token_names = [_TOKEN_ALIASES.get(name, name) for name in names] + [""]
        self.token_index = 0
        self.depth = 0
        # The half-open range of token indices of the most recent parenthesized group.
        self.last_parenthesized_range = (0, 0)

    @property
    def next_token(self) -> str:
        return self.token_names[self.token_index]

    def accept_token(self, *names: str) -> str:
        """Consume and return the next token if it is in `names`, else return an empty string."""
        if self.next_token not in names:
            return ""
        self.token_index += 1
        return self.token_names[self.token_index - 1]

    def make_syntax_error(self, expected: str) -> FormulaError:
        if not self.tokens:
            return FormulaError("Type a formula in m, such as max(0, 1 - m)^2.")
        if not self.next_token:
            return FormulaError(
                f"The formula needs {expected} at its end.", *self.tokens[-1].span()
            )
        token = self.tokens[self.token_index]
        actual = repr(token[0][:20])
        message = f"The formula needs {expected} where it has {actual}."
        if token["word"]:
            message = f"A formula cannot use {actual}. Use m, e, pi, {', '.join(FUNCTION_NAMES)}."
        return FormulaError(message, *token.span())

    def attach_span(self, tree: ExpressionNode, start_index: int) -> ExpressionNode:
        """Return `tree` with the span of the tokens from `start_index`, checking its depth."""
        span = self.tokens[start_index].start(), self.tokens[self.token_index - 1].end()
        if max(tree.height, self.depth) > MAX_NESTING_DEPTH:
            raise FormulaError(
                f"The formula has over {MAX_NESTING_DEPTH} levels. Simplify it.", *span
            )
        return replace(tree, span=span)

    def parse_sum(self) -> ExpressionNode:
        start_index = self.token_index
        tree = self.parse_product()
        while operator := self.accept_token("+", "-"):
            tree = self.attach_span(make_node(operator, tree, self.parse_product()), start_index)
        return tree

    def parse_product(self) -> ExpressionNode:
        start_index = self.token_index
        tree = self.parse_power()
        while (
            operator := self.accept_token("*", "/")
        ) or self.next_token in _IMPLICIT_FACTOR_TOKENS:
            right_index = self.token_index
            tree = self.attach_span(
                make_node(operator or "*", tree, self.parse_power()), start_index
            )
            if operator == "/" and self.next_token in _IMPLICIT_FACTOR_TOKENS:
                is_constant_fraction = (
                    not tree.depends_on_margin
                    and not self.has_space_before(right_index)
                    and self.has_space_before(self.token_index)
                )
                # Only a constant fraction, such as `1/2 m`, is unambiguous.
                if not is_constant_fraction:
                    raise self.make_ambiguity_error(start_index, right_index)
        return tree

    def has_space_before(self, index: int) -> bool:
        """Return whether whitespace precedes the token at `index`."""
        return self.tokens[index].start() > self.tokens[index - 1].end()

    def parse_exponent(self, base: ExpressionNode, start_index: int) -> ExpressionNode:
        """Parse an exponent. Raise FormulaError if it has no parentheses and an ambiguous end."""
        exponent_index = self.token_index
        tree = self.parse_power()
        if self.last_parenthesized_range == (exponent_index, self.token_index):
            return tree
        # `2^3m` means 2^(3m) and not 8m, but `10^-3m` could mean m / 1000.
        is_exponential = (
            not base.depends_on_margin and base.constant_value != 10 and not tree.depends_on_margin
        )
        if (
            is_exponential
            and self.next_token in _IMPLICIT_FACTOR_TOKENS
            and not self.has_space_before(self.token_index)
            and self.has_margin_in_next_factor()
        ):
            tree = self.attach_span(make_node("*", tree, self.parse_power()), exponent_index)
        if self.can_continue_exponent(base, tree):
            raise self.make_ambiguity_error(start_index, exponent_index)
        return tree

    def can_continue_exponent(self, base: ExpressionNode, exponent: ExpressionNode) -> bool:
        """Return whether the next factor could be intended as part of `exponent`."""
        if self.next_token not in ("*", "/", *_IMPLICIT_FACTOR_TOKENS):
            return False
        is_adjacent = not self.has_space_before(self.token_index)
        if self.next_token == "*":  # e^-2*m
            return (
                is_adjacent
                and base.operator == "e"
                and not exponent.depends_on_margin
                and self.has_margin_in_next_factor()
            )
        if self.next_token == "/":  # e^-m/2 and m^1/2, but not m^2/2 or e^m/(1 + e^m)
            return (
                is_adjacent
                and (exponent.depends_on_margin or exponent.constant_value == 1)
                and not self.has_margin_in_next_factor()
            )
        if exponent.depends_on_margin:  # e^-m(1 - m)
            return is_adjacent
        # e^-2 m and m^2m, but not m^2e^-m or m^2(1 - m)
        return not base.depends_on_margin or (is_adjacent and self.next_token in ("m", "pi"))

    def has_margin_in_next_factor(self) -> bool:
        """Return whether the next factor contains m, without consuming it."""
        start_index = self.token_index + (self.next_token in ("*", "/"))
        depth = 0
        for index in range(start_index, len(self.tokens)):
            name = self.token_names[index]
            depth += (name == "(") - (name == ")")
            if name == "m":
                return True
            if (
                depth <= 0
                and name not in (*FUNCTION_NAMES, "^", "-")
                and self.token_names[index + 1] != "^"
            ):
                break
        return False

    def make_ambiguity_error(self, start_index: int, inner_index: int) -> FormulaError:
        """Return an error that shows both parses of the next factor.

        It may apply to the expression from `start_index`, or to only its part from `inner_index`.
        """
        start = self.tokens[start_index].start()
        inner_start = self.tokens[inner_index].start()
        inner_end = self.tokens[self.token_index - 1].end()
        self.accept_token("*", "/")
        self.parse_power()
        end = self.tokens[self.token_index - 1].end()
        text = self.text
        separate_reading = f"({text[start:inner_end]}){text[inner_end:end]}"
        joined_reading = f"{text[start:inner_start]}({text[inner_start:end]})"
        message = (
            f"The formula can be read in two ways. Write {separate_reading} or {joined_reading}."
        )
        return FormulaError(" ".join(message.split()), start, end)

    def parse_power(self) -> ExpressionNode:
        start_index = self.token_index
        if self.depth > MAX_NESTING_DEPTH:
            self.attach_span(make_number_node(0), start_index - 1)
        self.depth += 1
        if sign := self.accept_token("-", "+"):
            tree = make_node("neg", self.parse_power()) if sign == "-" else self.parse_power()
        else:
            tree = (
                self.attach_span(self.parse_atom(), start_index)
                if self.depth <= MAX_NESTING_DEPTH
                else self.parse_atom()
            )
            if superscript := self.accept_token("²", "³"):
                tree = make_node("^", tree, make_number_node(2 if superscript == "²" else 3))
            elif self.accept_token("^"):
                tree = make_node("^", tree, self.parse_exponent(tree, start_index))
        self.depth -= 1
        return self.attach_span(tree, start_index)

    def parse_atom(self) -> ExpressionNode:
        start_index = self.token_index
        if self.next_token and self.tokens[start_index]["number"]:
            value = float(self.accept_token(self.next_token))
            if math.isinf(value):
                raise FormulaError(
                    "A number in the formula is too large for float64.",
                    *self.tokens[start_index].span(),
                )
            return make_number_node(value)
        if name := self.accept_token("m", *_CONSTANTS):
            return make_node(name)
        name = self.accept_token(*FUNCTION_NAMES)
        if not self.accept_token("("):
            raise self.make_syntax_error(f"a ( after {name}" if name else "a number or m")
        operands = [self.parse_sum()]
        is_variadic = name in ("max", "min")
        while is_variadic and self.accept_token(","):
            operands.append(self.parse_sum())
        if is_variadic and len(operands) < 2:
            raise self.make_syntax_error(f"a comma and a second value for {name}")
        if not self.accept_token(")"):
            raise self.make_syntax_error("a closing )")
        self.last_parenthesized_range = (start_index + bool(name), self.token_index)
        tree = operands[0] if is_variadic or not name else make_node(name, operands[0])
        for operand in operands[1:]:
            tree = self.attach_span(make_node(name, tree, operand), start_index)
        return tree


_PRECEDENCE = frozendict({"+": 1, "-": 1, "neg": 2, "*": 2, "/": 3, "^": 3, "exp": 3})
_LATEX_SYMBOLS = frozendict(
    {
        "log": r"\ln",
        "log2": r"\log_2",
        "sigmoid": r"\sigma",
        "pi": r"\pi ",
        "m": "m",
        "e": "e",
    }
)


def format_latex(tree: ExpressionNode, min_precedence: int = 0) -> str:
    """Return `tree` as LaTeX, in parentheses if its precedence is below `min_precedence`."""
    operator = tree.operator
    operands = tree.operands
    precedence = _PRECEDENCE.get(tree.operator, 4)
    if operator == "number":
        text, _, exponent = f"{tree.constant_value:.12g}".partition("e")
        if exponent:
            text = rf"{text} \cdot 10^{{{int(exponent)}}}"
            precedence = 2
    elif not operands:
        text = _LATEX_SYMBOLS[operator]
    elif operator in ("+", "-", "*"):
        left = format_latex(operands[0], precedence)
        right = format_latex(operands[1], 1 if operator == "+" else 2)
        if right.startswith("{-"):
            right = _parenthesize_latex(right)
        product_symbol = r"\cdot" if right[0].isdigit() or right.startswith(r"\frac") else r"\,"
        text = f"{left} {product_symbol if operator == '*' else operator} {right}"
    elif operator == "^":
        text = f"{format_latex(operands[0], 4)}^{{{format_latex(operands[1])}}}"
    elif operator == "neg":
        inner = format_latex(operands[0], 2)
        text = f"{{-{_parenthesize_latex(inner) if inner.startswith('{-') else inner}}}"
    else:
        formatted_operands = [format_latex(operand) for operand in operands]
        first_operand = formatted_operands[0]
        last_operand = formatted_operands[-1]
        text = {
            "/": rf"\frac{{{first_operand}}}{{{last_operand}}}",
            "exp": f"e^{{{first_operand}}}",
            "sqrt": rf"\sqrt{{{first_operand}}}",
            "abs": rf"\left|{first_operand}\right|",
            "<": rf"\mathbf{{1}}[{first_operand} < {last_operand}]",
        }.get(operator) or _LATEX_SYMBOLS.get(
            operator, rf"\mathrm{{{operator}}}"
        ) + _parenthesize_latex(r",\ ".join(formatted_operands))
    return _parenthesize_latex(text) if precedence < min_precedence else text


def _parenthesize_latex(text: str) -> str:
    return rf"\left({text}\right)" if r"\frac" in text else f"({text})"
