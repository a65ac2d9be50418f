"""Export of lessons and scenes as PDF handouts and web pages."""

import base64
import hashlib
import io
import json
from copy import replace

import numpy as np
import pypdfium2
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from PySide6.QtGui import QAction

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.lessons.lesson import Lesson, MultipleChoiceQuestion, NumericQuestion, Step
from lossexplorer.ui.export.frame_sequence import FrameSequence, RenderedFrame, drop_frames_to_fit
from lossexplorer.ui.shell.headless_render import render_document
from lossexplorer.ui.widgets.progress import ProgressDialog
from tests.support.dialogs import click_dialog_button, submit_save_dialog

pytestmark = pytest.mark.slow

MARKUP = '</script><img src="nowhere.png" onerror="x()">'
DATA_VIEW_ONLY = ViewOptions(is_playing=False, hidden_cards=("margins", "tabs"))


@pytest.fixture
def lesson(qapp, make_scene):
    scene = make_scene(optimizer="gd", steps=3)
    choices = MultipleChoiceQuestion(("It rises", "It falls"), 1)
    first = Step(
        scene,
        DATA_VIEW_ONLY,
        f"Look. {MARKUP}",
        "And the loss?",
        "Downhill.",
        trains_on_reveal=True,
    )
    second = Step(
        scene, DATA_VIEW_ONLY, "Take $m^2$.", "How many?", numeric=NumericQuestion(4217.0)
    )
    return Lesson(MARKUP, (replace(first, multiple_choice=choices), second))


def render_handout_text(lesson):
    with pypdfium2.PdfDocument(
        render_document(*lesson.steps[0].scene_with_view, lesson, ".pdf")
    ) as pdf:
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in pdf).split())


def render_web_page(lesson):
    return BeautifulSoup(
        render_document(*lesson.steps[0].scene_with_view, lesson, ".html"), "html.parser"
    )


def decode_data_url(url):
    file = io.BytesIO(base64.b64decode(url.partition(",")[2]))
    return np.array(Image.open(file).convert("RGB"), int)


def test_handout_has_all_steps_and_answers_and_omits_hidden_views(lesson):
    text = render_handout_text(lesson)
    expected_fragments = [
        "Look.",
        "Step 0.",
        "It falls",
        "The answer is B.",
        "Downhill.",
        "Step 3.",
        "The answer is 4217.",
    ]
    offsets = [text.replace("4,217", "4217").index(fragment) for fragment in expected_fragments]
    assert offsets == sorted(offsets)
    assert "Loss against margin" not in text


def test_long_text_continues_on_next_pages(lesson):
    lines = [f"line{number}" for number in range(150)]
    text = render_handout_text(Lesson("Long", (replace(lesson.steps[1], text="\n".join(lines)),)))
    assert [word for word in text.split() if word.startswith("line")] == lines


def test_student_copy_omits_answers(lesson):
    page = render_web_page(make_student_copy(lesson))
    assert not page.select("details, .controls")
    for text in (page.get_text(" "), render_handout_text(make_student_copy(lesson))):
        assert "It falls" in text
        assert not any(
            fragment in text for fragment in ("The answer is", "Downhill", "217", "Step 3.")
        )


def test_web_page_hides_answers_and_runs_until_reveal(lesson):
    first, second = render_web_page(lesson).select("section")
    replies = [reply.text for reply in first.select("details .reply")]
    assert replies == ["Not quite: the answer is B.", "Correct: the answer is B."]
    assert len(first.select(".controls")) == len(first.select("details .controls")) == 1
    assert "217" in second.details.text
    assert second.select("input.number")
    frames = json.loads(first.script.string)
    assert [caption[:7] for caption, _ in frames] == ["Step 1.", "Step 2.", "Step 3."]
    first_image = decode_data_url(first.details.img["src"])
    last_image = decode_data_url(frames[-1][1][0])
    assert (np.abs(first_image - last_image) > 60).any(axis=2).mean() > 0.002


def test_web_page_is_self_contained_and_escapes_markup(lesson):
    page = render_web_page(lesson)
    assert page.title.text == page.h1.text == MARKUP
    assert MARKUP in page.section.p.text
    urls = [element.get("src") or element["href"] for element in page.select("[src], [href]")]
    assert all(url.startswith("data:") for url in urls)
    policy = page.select_one("meta[http-equiv]")["content"]
    assert "default-src 'none'" in policy
    for inline_element in (page.style, page.select("script")[-1]):
        digest = hashlib.sha256(inline_element.string.encode()).digest()
        assert base64.b64encode(digest).decode() in policy


def test_web_page_draws_highlight_and_omits_concealed_readouts(lesson):
    plain_step = lesson.steps[1]
    highlighted_step = replace(plain_step, highlighted_index=0)
    steps = (
        plain_step,
        replace(highlighted_step, concealed_elements=("readouts",)),
        highlighted_step,
    )
    sections = render_web_page(Lesson("Lit", steps)).select("section")
    plain_image, concealed_image, readout_image = (
        decode_data_url(section.figure.img["src"]) for section in sections
    )
    halo_pixel_count, readout_pixel_count = (
        (np.abs(concealed_image - image) > 60).any(axis=2).sum()
        for image in (plain_image, readout_image)
    )
    assert 200 < halo_pixel_count < 5000 < readout_pixel_count


def test_scene_web_page_has_all_views_and_step_slider(qapp, make_scene):
    scene = make_scene(optimizer="gd", steps=2)
    page = BeautifulSoup(render_document(scene, ViewOptions(), None, ".html"), "html.parser")
    assert len(page.select(".views img")) == 3
    assert page.select_one("input[type=range]")["max"] == "2"


def test_drop_frames_keeps_first_and_last_frames():
    sequences = [
        FrameSequence([], [RenderedFrame(str(index), ["x" * 100]) for index in range(frame_count)])
        for frame_count in (25, 25, 1)
    ]
    drop_frames_to_fit(sequences, 2000)
    assert 15 < sum(len(sequence.frames) for sequence in sequences) <= 20
    assert [
        (sequence.frames[0].caption, sequence.frames[-1].caption) for sequence in sequences[:2]
    ] == [("0", "24")] * 2


def test_menu_exports_open_lesson_without_answers(user, lesson, qtbot, tmp_path):
    actions = {action.text(): action for action in user.window.findChildren(QAction)}
    action = actions["Export web page…"]
    assert not actions["Export handout…"].isEnabled()
    assert action in user.window.lesson_menu.export_actions
    user.window.lesson_commands.open_lesson(lesson)
    action.trigger()
    qtbot.waitUntil(lambda: user.find_widget("includeAnswers") is not None, timeout=30_000)
    user.find_widget("includeAnswers").click()
    click_dialog_button(user.find_widget("answersDialog"), "Export…")
    submit_save_dialog(user.window, tmp_path / "a.html")
    qtbot.waitUntil((tmp_path / "a.html").exists, timeout=30_000)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "How many?" in page
    assert "Downhill" not in page


@pytest.mark.parametrize("command_name", ["export_handout", "export_web_page"])
def test_cancel_leaves_no_file(user, lesson, qtbot, tmp_path, command_name):
    getattr(user.window.export_commands, command_name)(Lesson("Long", lesson.steps * 20))
    submit_save_dialog(user.window, tmp_path / "a")
    dialog = user.window.findChild(ProgressDialog)
    qtbot.waitUntil(lambda: dialog.isVisible() and dialog.progress_bar.value() > 0)
    click_dialog_button(dialog, "Cancel")
    qtbot.waitUntil(lambda: not user.window.findChild(ProgressDialog))
    assert not list(tmp_path.iterdir())
