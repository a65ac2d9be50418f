"""Export of a lesson as an A4 PDF, with each step's text, figure and answer."""

import html
from contextlib import closing
from copy import replace
from functools import partial

from PySide6.QtCore import QPoint, QPointF, QRect, QSize
from PySide6.QtGui import QColor, QFont, QTextDocument

from lossexplorer.lessons.lesson import Lesson
from lossexplorer.ui.export.coroutines import ExportCoroutine, run_in_background
from lossexplorer.ui.export.figure_layout import VISIBLE_CARDS_VIEW, get_figure_view_names
from lossexplorer.ui.export.figure_options import DEFAULT_FIGURE_OPTIONS, FigureOptions
from lossexplorer.ui.export.formats import PdfDocument
from lossexplorer.ui.export.step_content import CaptureSpec, build_step_content
from lossexplorer.ui.widgets.drawing import ALIGN_CENTER, draw_text, get_pen
from lossexplorer.ui.widgets.inline_formula import render_inline_formula
from lossexplorer.ui.widgets.theme import get_font

A4_SIZE = QSize(794, 1123)  # pixels at 96 DPI
PAGE_MARGIN_PX = 56
CONTENT_WIDTH_PX = A4_SIZE.width() - 2 * PAGE_MARGIN_PX
CONTENT_BOTTOM_PX = A4_SIZE.height() - PAGE_MARGIN_PX
BODY_FONT_SIZE_PX = 14
PARAGRAPH_SPACING_PX = 8
FIGURE_HEIGHTS_PX = frozendict({1: 330, 2: 310, 3: 380})  # by the number of views
CANVAS_SIZE_PX = (480, 390)


def render_handout(
    lesson: Lesson, figure_options: FigureOptions = DEFAULT_FIGURE_OPTIONS
) -> ExportCoroutine[bytes]:
    title = lesson.title if figure_options.title is None else figure_options.title
    render_formula = partial(
        render_inline_formula,
        color=figure_options.theme.text,
        font_size=BODY_FONT_SIZE_PX,
        pixel_ratio=4.0,
    )
    with PdfDocument(A4_SIZE, title) as pdf:
        writer = _HandoutWriter(pdf, figure_options)
        writer.add_paragraph(html.escape(title), 22, bold=True)
        writer.add_paragraph(html.escape(lesson.student_name or ""))
        for step_index, step in enumerate(lesson.steps):
            yield step_index / len(lesson.steps)
            build_content = partial(
                build_step_content, step, render_formula, not lesson.is_homework
            )
            step_html, before_reveal, after_reveal, verdict, _ = yield from run_in_background(
                build_content
            )
            answer = f"{verdict} {step_html.answer}".strip()
            # Keep the start of a step on the same page as its figure.
            writer.ensure_space(FIGURE_HEIGHTS_PX[1] + 100)
            writer.add_paragraph(f"Step {step_index + 1} of {len(lesson.steps)}", 16, bold=True)
            writer.add_paragraph(step_html.text)
            yield from writer.add_figure(before_reveal)
            question_texts = [text for text in (step_html.question, *step_html.choices) if text]
            # Keep a question on the same page as its choices.
            writer.ensure_space(30 * len(question_texts))
            for text in question_texts:
                writer.add_paragraph(text)
            if step.numeric and lesson.is_homework:
                writer.add_paragraph("Your answer: ____________")
            if answer or after_reveal:
                writer.ensure_space(70 if answer else FIGURE_HEIGHTS_PX[3] + 40)
                writer.add_paragraph("Answer", bold=True)
                writer.add_paragraph(answer)
            if after_reveal:
                yield from writer.add_figure(after_reveal)
            writer.cursor_y += 2 * PARAGRAPH_SPACING_PX
    return pdf.data


class _HandoutWriter:
    """Places paragraphs and figures from top to bottom, and inserts page breaks."""

    def __init__(self, pdf: PdfDocument, figure_options: FigureOptions) -> None:
        self._pdf = pdf
        self._painter = pdf.painter
        self._theme = figure_options.theme
        self._figure_options = figure_options
        self._page_number = 0
        self.cursor_y = float(CONTENT_BOTTOM_PX)
        self.ensure_space(1)

    def ensure_space(self, height: float) -> None:
        """Start a new page if fewer than `height` pixels remain on the current one."""
        if self.cursor_y + height > CONTENT_BOTTOM_PX:
            self._pdf.start_page()
            self._page_number += 1
            self.cursor_y = PAGE_MARGIN_PX
            self._painter.fillRect(QRect(QPoint(), A4_SIZE), QColor(self._theme.card))
            center_x = A4_SIZE.width() / 2
            text_color = self._theme.muted_text
            draw_text(
                self._painter,
                str(self._page_number),
                center_x,
                CONTENT_BOTTOM_PX + PAGE_MARGIN_PX / 2,
                text_color,
                ALIGN_CENTER,
            )

    def add_paragraph(
        self, markup: str, font_size: int = BODY_FONT_SIZE_PX, *, bold: bool = False
    ) -> None:
        if not markup:
            return
        document = QTextDocument()
        font = QFont(get_font(font_size, bold=bold))
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        document.setDefaultFont(font)
        document.setDocumentMargin(0)
        document.setHtml(f"<p>{markup}</p>")
        document.setTextWidth(CONTENT_WIDTH_PX)
        # Querying the size forces the text layout.
        document.size()
        paragraph = document.firstBlock().layout()
        for line in map(paragraph.lineAt, range(paragraph.lineCount())):
            self.ensure_space(line.height())
            self._painter.setPen(get_pen(self._theme.text))
            line.draw(self._painter, QPointF(PAGE_MARGIN_PX, self.cursor_y - line.y()))
            self.cursor_y += line.height() + 2
        self.cursor_y += PARAGRAPH_SPACING_PX

    def add_figure(self, capture_spec: CaptureSpec) -> ExportCoroutine[None]:
        with closing(capture_spec.create_session(self._figure_options)) as session:
            yield from (
                session.train_to_end() if capture_spec.should_train else session.wait_until_idle()
            )
            view_names = list(get_figure_view_names(VISIBLE_CARDS_VIEW, session.workspace))
            # The canvas has a fixed aspect ratio, so a wider figure would only shrink the points.
            width, height = (
                CANVAS_SIZE_PX
                if view_names == ["data"]
                else (CONTENT_WIDTH_PX, FIGURE_HEIGHTS_PX[len(view_names)])
            )
            figure_options = replace(
                self._figure_options, size=(width, height), text_size=11, title=None
            )
            figure = yield from session.add_figure(VISIBLE_CARDS_VIEW, figure_options)
            self.ensure_space(height)
            self._painter.translate(PAGE_MARGIN_PX + (CONTENT_WIDTH_PX - width) // 2, self.cursor_y)
            yield from figure.paint_incrementally(self._painter)
            self._painter.resetTransform()
        self.cursor_y += height + PARAGRAPH_SPACING_PX
