"""Export of a lesson or scene as a self-contained HTML file with embedded images."""

import base64
import hashlib
import json
from copy import replace
from dataclasses import asdict
from functools import partial
from html import escape
from string import Template

from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_resources import get_resource_path
from lossexplorer.lessons.lesson import Lesson, Step
from lossexplorer.ui.export.coroutines import ExportCoroutine, run_in_background
from lossexplorer.ui.export.figure_options import DEFAULT_FIGURE_OPTIONS, FigureOptions
from lossexplorer.ui.export.frame_sequence import (
    FrameSequence,
    drop_frames_to_fit,
    render_frame_sequence,
)
from lossexplorer.ui.export.step_content import CaptureSpec, StepContent, build_step_content
from lossexplorer.ui.widgets.inline_formula import render_inline_formula

# Total size of the encoded images, chosen to keep a page under 5 MB.
MAX_IMAGE_BYTES = 4_500_000
# Must match the font size in page.css.
BODY_FONT_SIZE_PX = 17


def render_scene_page(
    scene: Scene, options: ViewOptions, figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS
) -> ExportCoroutine[bytes]:
    """Return a page that replays training on `scene` from the initial parameters."""
    scene = replace(scene, warm_start_theta=None) if scene.is_trainable else scene
    sequence = yield from render_frame_sequence(
        CaptureSpec(scene, options, scene.is_trainable), figure_options
    )
    drop_frames_to_fit([sequence], MAX_IMAGE_BYTES)
    title = f"Training with the {scene.loss.display_name} loss"
    return _build_page(title, f"<section>{_format_figure(sequence)}</section>", figure_options)


def render_lesson_page(
    lesson: Lesson, figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS
) -> ExportCoroutine[bytes]:
    render_formula = partial(
        render_inline_formula,
        color=figure_options.theme.text,
        font_size=BODY_FONT_SIZE_PX,
        pixel_ratio=3.0,
    )
    steps: list[tuple[Step, StepContent, list[FrameSequence]]] = []
    for step_index, step in enumerate(lesson.steps):
        yield step_index / len(lesson.steps)
        build_content = partial(build_step_content, step, render_formula, not lesson.is_homework)
        content = yield from run_in_background(build_content)
        sequences: list[FrameSequence] = []
        steps.append((step, content, sequences))
        for capture_spec in filter(None, (content.before_reveal, content.after_reveal)):
            sequences.append((yield from render_frame_sequence(capture_spec, figure_options)))
    drop_frames_to_fit(
        [sequence for *_, sequences in steps for sequence in sequences], MAX_IMAGE_BYTES
    )
    sections = [
        _format_step_section(step_number, len(steps), *rendered_step)
        for step_number, rendered_step in enumerate(steps, 1)
    ]
    return _build_page(lesson.title, "\n".join(sections), figure_options)


def _format_step_section(
    step_number: int,
    step_count: int,
    step: Step,
    content: StepContent,
    sequences: list[FrameSequence],
) -> str:
    step_html = content.rendered_text
    parts = [
        f"<h2>Step {step_number} of {step_count}</h2>",
        f"<p>{step_html.text}</p>",
        _format_figure(sequences[0]),
    ]
    if step_html.question:
        parts.append(f'<p class="question">{step_html.question}</p>')
    for index, choice in enumerate(step_html.choices):
        radio = f'<input type="radio" name="step{step_number}" value="{index}">'
        parts.append(f'<label class="choice">{radio} <span>{choice}</span></label>')
    if step.numeric:
        parts.append('<label>Your answer: <input class="number" autocomplete="off"></label>')
    if step.task:
        parts.append(
            '<p class="note">This task needs the app. On this page, predict the result.</p>'
        )
    if step_html.answer or content.verdict or content.after_reveal:
        parts.append("<details><summary>Show the answer</summary>")
        parts += [f'<p class="reply" hidden>{feedback}</p>' for feedback in content.choice_feedback]
        if step.numeric:
            parts.append('<p class="said" hidden>You answered <b></b>.</p>')
        verdict = f'<span class="verdict">{content.verdict}</span>'
        parts += [
            f"<p>{verdict} {step_html.answer}</p>",
            *map(_format_figure, sequences[1:]),
            "</details>",
        ]
    return f'<section id="step{step_number}">{"".join(parts)}</section>'


def _format_figure(sequence: FrameSequence) -> str:
    """Return the HTML for `sequence`. The first frame displays without JavaScript."""
    first_frame, *later_frames = sequence.frames
    images = "".join(
        f'<img src="{image_url}" alt="{escape(name)}" width="{width}" height="{height}">'
        for image_url, (name, (width, height)) in zip(
            first_frame.image_urls, sequence.views, strict=True
        )
    )
    controls = (
        '<div class="controls"><button type="button">Play</button>'
        f'<input type="range" max="{len(later_frames)}" value="0" aria-label="Training step" '
        'autocomplete="off"></div>'
        # Escape "<", the only character that can terminate a script element.
        '<script type="application/json">'
        + json.dumps(later_frames).replace("<", "\\u003c")
        + "</script>"
    )
    return (
        f'<figure><div class="views views{len(sequence.views)}">{images}</div>'
        f"{controls if later_frames else ''}"
        f"<figcaption>{escape(first_frame.caption)}</figcaption></figure>"
    )


def _build_page(title: str, body: str, figure_options: FigureOptions) -> bytes:
    colors = figure_options.theme
    html_template, css_template, script = (
        get_resource_path(f"page/page.{extension}").read_text("utf-8")
        for extension in ("html", "css", "js")
    )
    style = Template(css_template).substitute(
        asdict(colors), scheme="dark" if colors.is_dark else "light"
    )
    page = Template(html_template).substitute(
        title=escape(title if figure_options.title is None else figure_options.title),
        body=body,
        style=style,
        script=script,
        style_hash=_compute_csp_hash(style),
        script_hash=_compute_csp_hash(script),
    )
    return page.encode("utf-8", "replace")


def _compute_csp_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
