"""A lesson step's text and scenes before and after its reveal, for handouts and web pages."""

from copy import replace
from typing import NamedTuple

from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.lessons.expressions import ExpressionContext
from lossexplorer.lessons.lesson import Step
from lossexplorer.lessons.rendering import (
    FormulaRenderer,
    StepHtml,
    format_feedback,
    render_step_html,
)
from lossexplorer.ui.export.figure_layout import VISIBLE_CARDS_VIEW
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.export.offscreen_session import OffscreenSession


class CaptureSpec(NamedTuple):
    """The scene and view state for one image or one image sequence."""

    scene: Scene
    options: ViewOptions
    should_train: bool
    highlighted_index: int | None = None
    is_concealed: bool = False

    def create_session(self, figure_options: FigureOptions) -> OffscreenSession:
        session = OffscreenSession(self.scene, self.options, VISIBLE_CARDS_VIEW, figure_options)
        view_state = session.workspace.view_state
        view_state.is_in_lesson = True
        view_state.forces_margin_lines = True
        view_state.highlighted_index = self.highlighted_index
        view_state.are_readouts_hidden = self.is_concealed
        return session


class StepContent(NamedTuple):
    rendered_text: StepHtml
    before_reveal: CaptureSpec
    # None unless revealing the answer changes the figure.
    after_reveal: CaptureSpec | None
    # The text that precedes the answer.
    verdict: str = ""
    # The feedback for each choice of a multiple-choice question.
    choice_feedback: tuple[str, ...] = ()


def build_step_content(
    step: Step, render_formula: FormulaRenderer, with_answers: bool
) -> StepContent:
    """Render `step`, training as needed to evaluate its expressions. Callable from any thread."""
    unrevealed_context = ExpressionContext.from_unrevealed_step(step)
    step_html = render_step_html(unrevealed_context, render_formula)._replace(answer="")
    before_reveal = _make_capture_spec(
        unrevealed_context, step.scene, is_concealed="readouts" in step.concealed_elements
    )
    if not (with_answers and step.has_reveal):
        return StepContent(step_html, before_reveal, None)
    revealed_context = ExpressionContext.from_revealed_step(step)
    answer = render_step_html(revealed_context, render_formula).answer
    verdict = format_feedback(step, None, False) if answer or not step.task else ""
    after_reveal = _make_capture_spec(
        revealed_context, step.solution.scene if step.solution else step.scene, is_concealed=False
    )
    changes_figure = (
        step.solution
        or step.concealed_elements
        or after_reveal.should_train != before_reveal.should_train
    )
    choice_feedback = tuple(
        format_feedback(step, index, False) for index in range(len(step_html.choices))
    )
    step_html = step_html._replace(answer=answer)
    return StepContent(
        step_html, before_reveal, after_reveal if changes_figure else None, verdict, choice_feedback
    )


def _make_capture_spec(
    context: ExpressionContext, scene: Scene, *, is_concealed: bool
) -> CaptureSpec:
    # Train only if the context did, so that the figure matches the values in the text.
    should_train = context.frame.state.step > 0
    return CaptureSpec(
        scene,
        replace(context.view_options, is_playing=should_train),
        should_train,
        context.highlighted_index,
        is_concealed,
    )
