"""Render lesson markup as HTML: **bold**, *italics*, $formulas$ and {expressions}.

All other text is HTML-escaped, so it cannot load an image, a file or a URL. A backslash escapes
a *, a $ or another backslash.
"""

import html
import re
from collections.abc import Callable

# As in Pandoc, a delimiter opens before a non-space character and closes after one, so "$5 or $6"
# and "a * b" are literal text.
_TOKEN_PATTERN = re.compile(
    r"""\\(?P<escaped>[\\*$])
      | \$(?P<formula>(?=\S)(?:\\.|[^\\$\n]){1,300}?)(?<=\S)\$(?!\d)
      | \{(?P<expression>[\w .-]{1,60})\}
      | (?P<asterisks>\*+)""",
    re.VERBOSE,
)
_EMPHASIS_TAGS = frozendict(
    {"*": ("<i>", "</i>"), "**": ("<b>", "</b>"), "***": ("<b><i>", "</i></b>")}
)


def render_markup(
    text: str,
    format_expression: Callable[[str], str | None],
    render_formula: Callable[[str], str | None],
) -> str:
    """Convert `text` to HTML.

    `format_expression` returns plain text, and `render_formula` returns HTML. If either returns
    None, the token is kept as literal text.
    """
    parts: list[str] = []
    open_delimiters: dict[str, int] = {}  # the index in `parts` of each unclosed delimiter
    end = 0
    for token in _TOKEN_PATTERN.finditer(text):
        parts.append(html.escape(text[end : token.start()]))
        token_html = None
        end = token.end()
        asterisks = token["asterisks"]
        if token["formula"]:
            token_html = render_formula(token["formula"])
        elif token["expression"] and (value := format_expression(token["expression"])) is not None:
            token_html = f"<b>{html.escape(value)}</b>"
        elif asterisks in open_delimiters and not text[token.start() - 1].isspace():
            opening_index = open_delimiters[asterisks]
            open_delimiters = {
                delimiter: index
                for delimiter, index in open_delimiters.items()
                if index < opening_index
            }
            parts[opening_index], token_html = _EMPHASIS_TAGS[asterisks]
        elif asterisks in _EMPHASIS_TAGS and text[end : end + 1].strip():
            open_delimiters[asterisks] = len(parts)
        parts.append(token_html or html.escape(token["escaped"] or token[0]))
    return "".join([*parts, html.escape(text[end:])]).replace("\n", "<br>")


def find_expressions(text: str) -> list[str]:
    return [token["expression"] for token in _TOKEN_PATTERN.finditer(text) if token["expression"]]


def find_formulas(text: str) -> list[str]:
    return [token["formula"] for token in _TOKEN_PATTERN.finditer(text) if token["formula"]]


def escape_markup(text: str) -> str:
    """Escape emphasis and formula delimiters in `text`. Expressions are still evaluated."""
    return re.sub(r"[\\*$]", r"\\\g<0>", text)


def unescape_markup(text: str) -> str:
    return re.sub(r"\\([\\*$])", r"\1", text)
