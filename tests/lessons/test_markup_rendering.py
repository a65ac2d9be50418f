"""Rendering of lesson markup, including text saved in format 1."""

import json

import pytest

from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lossx_file
from lossexplorer.lessons.markup import render_markup


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**a *b* {n}**", "<b>a <i>b</i> <b>7</b></b>"),
        ("2 * 3 * 4, $5 or $6", "2 * 3 * 4, $5 or $6"),
        (r"$\frac{n}{2} * a*b$ \*c\* \$d\$", r"[\frac{n}{2} * a*b] *c* $d$"),
        ("*a **b* c** <i>", "<i>a **b</i> c** &lt;i&gt;"),
    ],
)
def test_markup_renders_emphasis_math_and_escapes(text, expected):
    assert render_markup(text, {"n": "7"}.get, "[{}]".format) == expected


def test_format_1_lesson_text_renders_literally(tmp_path):
    text = r"w*x + w*b, **so**, $a$ and \* or \\ {n}"
    step = {"text": text, "scene": {"source": {"name": "moons", "size": 20, "noise": 0.1}}}
    document = {"format": "lossexplorer", "version": 1, "lesson": {"title": "", "steps": [step]}}
    path = tmp_path / "old.lossx"
    path.write_text(json.dumps(document))
    for _ in range(2):
        lesson = open_lossx_file(path).lesson
        actual = render_markup(lesson.steps[0].text, {"n": "7"}.get, "[{}]".format)
        assert actual == text.replace("{n}", "<b>7</b>")
        save_lesson(path, lesson)
