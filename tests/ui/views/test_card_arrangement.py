"""Card swapping, maximizing, splitter handles and loss curve selection."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QTimer
from PySide6.QtGui import QInputDevice
from PySide6.QtWidgets import QSplitter

from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.loading import open_builtin_dataset, open_lesson
from lossexplorer.ui.views import TAB_VIEWS
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import LOSS_FUNCTIONS


def drag_dividers(user, dx, dy):
    outer = user.window.card_splitter
    inner = user.window.card_splitter.findChild(QSplitter)
    for splitter, offset in ((outer, QPoint(dx, 0)), (inner, QPoint(0, dy))):
        handle_center = splitter.handle(1).rect().center()
        user.drag(handle_center, handle_center + offset, widget=splitter.handle(1))


def find_visible_curves(user):
    """Return the names of the visible loss curves and the names of the bold ones."""
    image = user.capture_view("margins")
    visible_names = set()
    bold_names = set()
    for name, (loss, margins) in LOSS_FUNCTIONS.items():
        color = get_theme().get_loss_color(CLASSIC_LOSSES[name])
        positions = [(m, loss(m)) for m in margins]
        if all(image.has_blended_color(color, position) for position in positions):
            visible_names.add(name)
        if image.get_fraction_with_color(color, positions, radius=1) == 1:
            bold_names.add(name)
    return visible_names, bold_names


@pytest.mark.parametrize("card", ["margins", "tabs"])
def test_swap_exchanges_card_with_canvas_and_restores_layout(user, card):
    initial_rects = user.get_card_rects()
    user.click_button("Swap", card)
    assert user.get_card_rects() == {
        **initial_rects,
        card: initial_rects["data"],
        "data": initial_rects[card],
    }
    user.click((3, -3))
    assert user.scene.points[-1] == pytest.approx((3, -3), abs=0.06)
    user.click_button("Swap", card)
    assert user.get_card_rects() == initial_rects


@pytest.mark.parametrize("card", ["data", "margins", "tabs"])
def test_fill_maximizes_card_and_restores_layout(user, card):
    initial_rects = user.get_card_rects()
    user.click_button("Fill", card)
    assert list(user.get_card_rects()) == [card]
    assert user.get_card_rects()[card].width() > 0.95 * user.window.width()
    user.click_button("Fill", card)
    assert user.get_card_rects() == initial_rects


def test_shortcuts_cycle_primary_card_and_maximize_it(user):
    primary_rect = user.get_card_rects()["data"]
    for card in ("margins", "tabs", "data"):
        user.press_keys("G")
        assert user.get_card_rects()[card] == primary_rect
        user.press_keys("Z")
        assert list(user.get_card_rects()) == [card]
        user.press_keys("Z")


def test_splitter_handles_follow_drag(user):
    initial_rects = user.get_card_rects()
    drag_dividers(user, -90, 50)
    dragged_rects = user.get_card_rects()
    assert dragged_rects["data"].width() == pytest.approx(initial_rects["data"].width() - 90, abs=2)
    assert dragged_rects["margins"].height() == pytest.approx(
        initial_rects["margins"].height() + 50, abs=2
    )


def test_tab_selection_preserves_card_geometry(open_app):
    user = open_app(optimizer="exact")
    initial_rects = user.get_card_rects()
    user.click_button("Compare losses")
    for name, view_spec in TAB_VIEWS.items():
        user.open_tab(view_spec.title)
        assert user.get_tab_view(name).isVisible()
        assert user.get_card_rects() == initial_rects


def test_card_layout_is_saved_with_scene(user, open_app, tmp_path):
    drag_dividers(user, -90, 50)
    user.click_button("Swap", "margins")
    user.press_keys("B")
    user.press_keys("Alt+3")
    user.window.file_commands.save_scene_to(tmp_path / "a.lossx")
    user.run_until_idle()
    second_user = open_app("moons")
    second_user.window.file_commands.open_file(tmp_path / "a.lossx")
    second_user.run_until_idle()
    assert second_user.get_card_rects() == user.get_card_rects()
    assert second_user.workspace.options == user.workspace.options
    assert second_user.workspace.options.uses_bold_curves


def test_curves_menu_controls_visibility_and_bold_style(open_app):
    user = open_app("empty", loss="square")
    assert find_visible_curves(user) == (set(LOSS_FUNCTIONS), {"square"})
    user.select_menu_item("curves", "Hide the others")
    assert find_visible_curves(user) == ({"square"}, {"square"})
    user.select_menu_item("curves", "Hinge")
    user.press_keys("Alt+1")
    assert find_visible_curves(user) == ({"square", "hinge", "zero-one"}, {"square"})
    user.select_menu_item("curves", "Show the usual ones")
    user.select_menu_item("curves", "All curves bold")
    assert find_visible_curves(user) == (set(LOSS_FUNCTIONS), set(LOSS_FUNCTIONS))


@pytest.mark.parametrize("button", ["Swap", "Fill"])
def test_enlarged_margin_plot_scales_text_and_widens_range(open_app, button):
    def measure_fraction_in_range():
        (left, right, _, _) = user.get_view_range("margins")
        margins = user.frame.get_loss_margins(1)
        return np.mean((left < margins) & (margins < right))

    user = open_app(scene=open_builtin_dataset("penguins", create_default_scene()))
    user.run_until_idle()
    assert measure_fraction_in_range() < 0.6
    user.click_button(button, "margins")
    assert measure_fraction_in_range() > 0.9
    assert user.get_magnification("margins") > 1.2
    view_range = user.get_view_range("margins")
    user.click_button("Restart")
    user.run_until_idle()
    assert user.get_view_range("margins") == view_range


@pytest.mark.parametrize("is_in_lesson", [False, True])
def test_window_fits_half_of_1920_pixel_screen(open_app, is_in_lesson):
    user = open_app(optimizer="exact")
    user.window.resize(960, 540)
    if is_in_lesson:
        user.window.lesson_player.start_lesson(open_lesson("hinge"))
        user.press_keys("PgDown")  # The next step hides no readouts.
        user.press_keys("Z")  # Show all three cards.
    user.press_keys("C")
    for view_spec in TAB_VIEWS.values():
        user.open_tab(view_spec.title)
        assert user.window.size().toTuple() == (960, 540)
        assert all(
            user.window.rect().contains(card_rect) for card_rect in user.get_card_rects().values()
        )
    user.window.lesson_player.exit_lesson()
    user.run_until_idle()
    assert user.window.size().toTuple() == (960, 540)


def test_first_tab_is_not_clipped_when_tabs_card_becomes_primary(user):
    user.open_tab("Worked step")
    user.click_button("Swap", "tabs")
    tab_bar = user.get_card("tabs").tab_bar.tabs
    assert tab_bar.tabRect(0).left() == 0
    assert tab_bar.tabRect(tab_bar.currentIndex()).right() <= tab_bar.width()


def test_network_model_moves_network_tab_out_of_overflow_menu(user):
    tab_bar = user.get_card("tabs").tab_bar.tabs
    tab_index = list(TAB_VIEWS).index("network")
    user.workspace.view_state.update_options(is_playing=False)
    for features in ("network", "linear"):
        user.window.window_actions.feature_maps[features].trigger()
        assert tab_bar.isTabVisible(tab_index) == (features == "network")
        assert tab_bar.currentIndex() == 0


def test_view_option_change_does_not_enumerate_input_devices(user, monkeypatch):
    calls = []
    monkeypatch.setattr(QInputDevice, "devices", lambda: calls.append(1) or [])
    user.workspace.view_state.update_options(shows_gradient_magnitudes=True)
    assert not calls


def test_lessons_menu_opens_inside_window(user):
    button = user.find_button("Lessons")
    menu_rects = []
    user.window.move(user.window.screen().geometry().right() - user.window.width() - 300, 0)
    menu = button.menu()
    QTimer.singleShot(0, lambda: (menu_rects.append(menu.geometry()), menu.close()))
    button.showMenu()
    assert menu_rects[0].right() <= user.window.geometry().right()
    assert not menu.isRightToLeft()
