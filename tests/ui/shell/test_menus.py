"""The glossary, the Train and Lessons menus, lesson exports and context-dependent controls."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel, QTextBrowser

from lossexplorer.experiment.algorithm import AlgorithmKind
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_resources import LESSON_TITLES
from lossexplorer.io.loading import BUILTIN_DATASETS
from lossexplorer.lessons.lesson import Lesson, LessonTask, Step
from lossexplorer.text.glossary import METHOD_DEFINITIONS
from tests.support.dialogs import click_dialog_button, submit_save_dialog, wait_until

PAUSED_OPTIONS = ViewOptions(is_playing=False, active_tab="metrics")


def start_lesson(user, **step_fields):
    step = Step(user.scene, PAUSED_OPTIONS, text="Text", **step_fields)
    user.window.lesson_player.start_lesson(Lesson("Title", (step,)))
    user.run_until_idle()


def test_glossary_filter_shows_only_matching_entries(user):
    user.trigger_action("Glossary")
    browser = user.window.findChildren(QTextBrowser)[-1]
    filter_edit = user.find_widget("glossaryFilter")
    assert {"epoch", "hyperplane", "logit"} <= set(browser.toPlainText().splitlines())
    user.type_into("glossaryFilter", "svm's c")
    assert browser.isVisible()
    assert "weaker regularization" in browser.toPlainText()
    assert "epoch" not in browser.toPlainText()
    QTest.keyClicks(filter_edit, "xyz")
    assert browser.toPlainText() == "No entry contains that text."


def test_every_training_method_has_a_definition():
    assert set(METHOD_DEFINITIONS) == set(AlgorithmKind)


def test_gradient_descent_entry_restarts_and_reveals_learning_rate(user, qtbot):
    actions = user.window.window_actions.optimizers
    assert actions["auto"].text() == "Automatic (trust-region Newton)"
    actions["gd"].trigger()
    assert user.scene.settings.optimizer == "gd"
    assert user.scene.warm_start_theta is None
    assert actions["gd"].isChecked()
    qtbot.waitUntil(lambda: not user.find_widget("rate").visibleRegion().isEmpty())
    user.press_keys("Ctrl+Z")
    assert user.scene.settings.optimizer == "auto"
    assert actions["auto"].isChecked()


@pytest.mark.parametrize("tools", [("train",), ("settings",), ("train", "settings")])
def test_optimizer_entries_need_train_and_settings_tools(user, tools):
    start_lesson(user, task=LessonTask("errors", 0, allowed_tools=tools))
    assert user.window.window_actions.optimizers["gd"].isEnabled() == (len(tools) == 2)


def test_svm_c_follows_l2(open_app):
    user = open_app(size=60, loss="hinge", l2=0.1)
    user.click_button("Training settings")
    assert user.find_widget("svmC").isVisible()
    assert user.find_widget("svmC").text() == "C = 0.167"


def test_chapters_list_every_lesson_in_order(user):
    menu = user.find_button("Lessons").menu()
    chapters = [action.menu() for action in menu.actions() if action.text()[:1].isdigit()]
    assert len(chapters) == 5
    assert [action.text() for chapter in chapters for action in chapter.actions()] == [
        f"{number}. {title}" for number, title in enumerate(LESSON_TITLES.values(), 1)
    ]


def test_no_dataset_description_is_clipped(user):
    user.click_button("Data settings")
    for name in BUILTIN_DATASETS:
        user.select_option("dataset", name)
        QTest.qWait(20)
        for label in user.find_widget("lossPanel").findChildren(QLabel, "note"):
            assert not label.isVisible() or label.height() >= label.heightForWidth(label.width())


def test_real_data_hides_controls_for_generated_data(user):
    user.click_button("Data settings")
    controls = [user.find_button(text) for text in ("Bayes boundary", "New sample")]
    controls += [user.find_widget(name) for name in ("size", "noise", "label_noise")]
    controls += [
        action
        for action in user.window.actions()
        if action.text() in ("Bayes boundary", "New sample")
    ]
    user.select_option("dataset", "penguins")
    assert not any(control.isVisible() for control in controls)
    user.select_option("dataset", "moons")
    assert all(control.isVisible() for control in controls)


@pytest.mark.parametrize("includes_answers", [True, False])
def test_checkbox_controls_answers_in_export(user, tmp_path, includes_answers):
    start_lesson(user, question="Why?", answer="Because of convexity.")
    user.trigger_action("Export web page…")
    wait_until(lambda: user.find_widget("includeAnswers"))
    if not includes_answers:
        QTest.keyClick(user.find_widget("includeAnswers"), Qt.Key.Key_Space)
    click_dialog_button(user.window.findChild(QDialog, "answersDialog"), "Export…")
    path = tmp_path / "lesson.html"
    submit_save_dialog(user.window, path)
    wait_until(path.exists)
    assert ("Because of convexity." in path.read_text("utf-8")) == includes_answers


def test_playback_controls_return_without_moving_plots(user):
    controls = user.find_widget("playbackControls")
    start_lesson(user)
    assert not controls.isVisible()
    assert user.find_widget("statusLine").isVisible()
    card_rects = user.get_card_rects()
    for _ in ("play", "pause"):
        user.window.window_actions.play_pause.trigger()
        assert controls.isVisible()
        assert user.get_card_rects() == card_rects


def test_playback_controls_are_hidden_only_while_unusable(user):
    controls = user.find_widget("playbackControls")
    start_lesson(user, trains_on_reveal=True)
    assert controls.isVisible()
    start_lesson(user, task=LessonTask("errors", 0, allowed_tools=("line",)))
    assert not controls.isVisible()
    user.trigger_action("Leave the lesson")
    assert controls.isVisible()


def test_playback_tooltips_explain_the_method(user):
    status_label = user.find_widget("statusLine")
    user.hover(status_label.rect().center(), status_label)
    assert "trust-region Newton" in status_label.toolTip()
    assert "trust-region Newton" in user.find_button("Replay").toolTip()
    user.trigger_action("Gradient descent")
    assert "method: gradient descent" in user.window.window_actions.play_pause.toolTip()
