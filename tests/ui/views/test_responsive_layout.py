"""Text and controls are not clipped or overlapped at small and large window sizes."""

from copy import replace

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import open_lesson
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.views import metrics_table
from lossexplorer.ui.views.conditional_views import HeadlineView
from lossexplorer.ui.widgets.drawing import measure_text_width
from lossexplorer.ui.widgets.elision import ElidedLabel
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import image_to_array, match_color, to_rgb

PAUSED_OPTIONS = ViewOptions(is_playing=False)


def read_tooltip(user, widget, position=None):
    user.hover(QPoint(1, 1), user.canvas)
    user.hover(position or widget.rect().center(), widget)
    return QTextDocumentFragment.fromHtml(widget.toolTip()).toPlainText()


def find_text_rows(widget):
    """Return the indices of the pixel rows of `widget` that contain dark text."""
    return np.flatnonzero((image_to_array(widget.grab().toImage()).max(axis=2) < 140).any(axis=1))


def test_overflow_button_does_not_overlap_tabs_on_small_screen(qapp, make_scene):
    window = MainWindow(make_scene(), PAUSED_OPTIONS)
    window.resize(1024, 740)
    window.show()
    QApplication.processEvents()
    tabs = window.card_splitter.cards["tabs"].tab_bar
    tabs_rect = tabs.tabs.geometry()
    overflow_rect = tabs.overflow_button.geometry()
    window.force_close()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert tabs_rect.right() < overflow_rect.left()


def test_primary_card_shows_more_tabs_and_scales_tables(open_app):
    user = open_app(
        options=replace(PAUSED_OPTIONS, compared_losses=("hinge", "square")), optimizer="exact"
    )
    user.window.resize(1920, 1080)
    tab_bar = user.get_card("tabs").tab_bar.tabs
    QApplication.processEvents()
    assert sum(map(tab_bar.isTabVisible, range(tab_bar.count()))) == 5
    user.click_button("Swap", "tabs")
    assert sum(map(tab_bar.isTabVisible, range(tab_bar.count()))) > 7
    for title, view in (("Metrics", "metrics"), ("Compare", "compare")):
        user.open_tab(title)
        table = user.find_plot(view)
        assert find_text_rows(table)[-1] > 0.4 * table.height()
    user.click(QPoint(60, find_text_rows(table)[-1] - 5), widget=table)
    assert user.scene.loss == table.row_losses[-1]


@pytest.mark.parametrize("available_width", [8, 16, 22, 30, 60])
def test_abbreviated_count_is_accurate_and_fits_cell(qapp, available_width):
    for count in (0, 7, 153, 499, 999, 1000, 1499, 2531, 9949, 9950, 10_499, 254_321, 10**6):
        text = metrics_table.format_count_to_width(count, available_width, 10)
        if text != "…":
            parsed_count = float(text.replace(",", "").replace("k", "e3"))
            assert parsed_count == (pytest.approx(count, rel=0.05) if count >= 1000 else count)
            assert measure_text_width(text, 10) <= available_width + 1


def test_ten_class_confusion_matrix_draws_all_counts_with_tooltips(open_app, monkeypatch):
    labels = np.repeat(np.arange(10), 150)
    user = open_app(np.column_stack([labels, labels**2]), labels, options=PAUSED_OPTIONS)
    user.open_tab("Metrics")
    table = user.find_plot("metrics")
    draw_calls = []
    monkeypatch.setattr(
        metrics_table, "draw_text", lambda _, *args, **__: draw_calls.append(args[:3])
    )
    table.grab()
    counts = [str(count) for count in user.metrics.confusion_matrix.ravel()]
    cells = [call for call in draw_calls if call[0].isdigit() and call[1] > 40]
    assert [text for text, _, _ in cells] == counts
    cell_index = counts.index("150", 20)
    true_class, predicted_class = divmod(cell_index, 10)
    class_names = user.scene.data.class_names
    position = QPoint(*map(round, cells[cell_index][1:]))
    assert (
        read_tooltip(user, table, position)
        == f"True class {class_names[true_class]}, predicted {class_names[predicted_class]}: 150"
    )


def test_long_label_is_elided_at_sentence_end_with_full_tooltip(open_app):
    user = open_app(options=replace(PAUSED_OPTIONS, active_tab="step"))
    user.wait_for_tasks()
    status_label = user.find_widget("statusLine")
    copy_button = user.find_button("copy text")
    assert (
        user.window.childAt(copy_button.mapTo(user.window, copy_button.rect().center()))
        is copy_button
    )
    user.click_button("Compare losses")
    user.run_until_idle()
    note_label = user.get_card("tabs").findChild(ElidedLabel)
    assert note_label.isVisible()
    first_sentence = "A <b>short</b> one."
    for label in (status_label, note_label):
        full_text = f"{first_sentence} {'And then a very long one, ' * 12}to end."
        label.setText(full_text)
        QApplication.processEvents()
        assert label.get_visible_text() == f"{first_sentence} …"
        assert len(find_text_rows(label)) > 6
        assert (image_to_array(label.grab().toImage())[:, 170:] == to_rgb(get_theme().card)).all()
        assert read_tooltip(user, label).splitlines()[0] == full_text


def test_low_resolution_presenter_mode_keeps_canvas_aspect_and_legible_text(open_app):
    user = open_app(options=PAUSED_OPTIONS, loss="exponential")
    user.start_presenting(1024, 768)
    plot = user.find_plot("margins")
    pixels = user.capture_view("margins").pixels
    transform = plot.view_transform
    text_rows = np.flatnonzero(
        match_color(
            pixels[:, round(transform.map_x_to_pixel(0.5) * plot.magnification)],
            get_theme().muted_text,
        )
    )
    assert any(26 < row / plot.magnification < transform.top for row in text_rows)
    user.window.lesson_player.start_lesson(open_lesson("network"), 1)
    user.workspace.view_state.are_readouts_hidden = False
    for primary_card in ("margins", "tabs"):
        user.workspace.view_state.update_options(
            primary_card=primary_card, hidden_cards=tuple({"margins", "tabs"} - {primary_card})
        )
        canvas_rect = user.get_card_rects()["data"]
        assert canvas_rect.width() > 0.63 * canvas_rect.height()
    rows = find_text_rows(user.get_tab_view("network").findChild(HeadlineView))
    assert max(map(len, np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1))) >= 14


def test_redo_button_reappears_when_class_names_get_shorter(open_app):
    user = open_app(options=PAUSED_OPTIONS)
    redo_button = user.find_button("Redo")
    user.window.resize(1180, 720)
    data = user.scene.data
    for class_names, expected_visible in (
        (("not treated at all (placebo arm)", "treated successfully with drug"), False),
        (("a", "b"), True),
    ):
        user.workspace.document.apply_edit(
            "table", Scene(replace(data, class_names=class_names), "table.csv")
        )
        QApplication.processEvents()
        assert redo_button.isVisible() == expected_visible


def test_submenu_opens_inside_window(open_app):
    user = open_app(options=PAUSED_OPTIONS)
    user.window.move(550 - user.window.width(), 0)  # Leave screen space to its right.
    (menu,) = [child for child in user.window.findChildren(QMenu) if child.title() == "&Train"]
    (features_action,) = [action for action in menu.actions() if action.text() == "Features"]
    menu.popup(QPoint(user.window.geometry().right() - menu.sizeHint().width(), 0))
    menu.setActiveAction(features_action)
    QTest.keyClick(menu, Qt.Key.Key_Right)
    is_visible = features_action.menu().isVisible()
    right = features_action.menu().geometry().right()
    menu.close()
    assert is_visible
    assert right <= user.window.geometry().right()


def test_clear_editor_action_requires_draft(open_app):
    user = open_app(options=PAUSED_OPTIONS)
    (clear_action,) = [
        action for action in user.window.actions() if action.text().startswith("Empty the editor")
    ]
    assert not clear_action.isEnabled()
    user.workspace.lesson_draft.set_title("Mine")
    assert clear_action.isEnabled()
