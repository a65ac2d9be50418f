"""Operate a real window with mouse and key events."""

import time

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QTabBar,
    QWidget,
)

from lossexplorer.ui.export.figure import FigureWidget
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.export.formats import encode_figure
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import PAGE_SCALE, ViewImage, image_to_array, rasterize_file
from tests.support.random_user import find_busy_runners, get_mouse_target

LEFT = Qt.MouseButton.LeftButton
TASK_TIMEOUT_SECONDS = 30
PLOT_OBJECT_NAMES = {
    "data": "dataCanvas",
    "margins": "marginPlot",
    "training": "trainingPlot",
    "compare": "compareTable",
}


class User:
    """A driver that sends mouse and key events to a main window."""

    def __init__(self, window, qtbot):
        self.window = window
        self.qtbot = qtbot
        self.workspace = window.workspace
        self.playback = window.workspace.playback
        self.canvas = self.find_plot("data")

    @property
    def scene(self):
        return self.workspace.document.scene

    @property
    def frame(self):
        return self.playback.frame

    @property
    def status_text(self):
        return self.window.findChild(QLabel, "statusLine").text()

    def find_widget(self, name):
        return self.window.findChild(QWidget, name)

    def find_plot(self, view):
        return self.find_widget(PLOT_OBJECT_NAMES.get(view, view))

    def get_card(self, name):
        return self.window.card_splitter.cards[name]

    def get_card_rects(self):
        """Return the rectangle of each visible card, in window coordinates."""
        cards = self.window.card_splitter.cards.items()
        QApplication.processEvents()
        return {
            name: QRect(card.mapTo(self.window, QPoint()), card.size())
            for name, card in cards
            if card.isVisible()
        }

    def get_tab_view(self, tab):
        return self.get_card("tabs").views[tab]

    def create_figure(self, view):
        """Create a figure of the displayed frame, with the window's zoom."""
        figure = FigureWidget(
            view, self.window.workspace, FigureOptions(theme=get_theme())
        ).build_blocking()
        figure.copy_zoom_from(self.window)
        return figure

    def capture_view(self, view="data", medium="screen"):
        """Return an image of `view`; `medium` is "screen", "png", "svg" or "pdf"."""
        if medium == "screen":
            plot = self.find_plot(view)
            pixels = image_to_array(plot.grab().toImage())
            scale = plot.magnification
            transform = plot.view_transform
        else:
            with self.create_figure(view) as figure:
                pixels = rasterize_file(encode_figure(figure, f".{medium}"), medium)
                plot = figure.view_widgets[view]
                scale = PAGE_SCALE
                plot_rect = QRect(plot.pos() * scale, plot.size() * scale)
                transform = plot.view_transform
                pixels = pixels[
                    plot_rect.top() : plot_rect.bottom(), plot_rect.left() : plot_rect.right()
                ]
        top = transform.view_range.top
        return ViewImage(pixels, lambda x, y: transform.map_to_pixel(x, y) * scale, scale, top)

    def open_tab(self, title):
        tab_bar = self.window.findChild(QTabBar)
        index = [tab_bar.tabText(tab_index) for tab_index in range(tab_bar.count())].index(title)
        if tab_bar.isTabVisible(index):
            QTest.mouseClick(tab_bar, LEFT, pos=tab_bar.tabRect(index).center())
        else:
            self.select_menu_item("More", title)
        self.run_until_idle()

    def map_to_pixel(self, view, x, y):
        plot = self.find_plot(view)
        return plot.view_transform.map_to_pixel(x, y) * plot.magnification

    def map_to_data(self, view, pixel):
        plot = self.find_plot(view)
        return plot.view_transform.map_to_data(QPointF(pixel) / plot.magnification)

    def get_view_range(self, view="data"):
        """Return the axis limits as (left, right, bottom, top)."""
        return tuple(self.find_plot(view).view_transform.view_range)

    def get_magnification(self, view):
        return self.find_plot(view).magnification

    def locate_handles(self):
        handles = LinearBoundary(
            self.frame.hyperplane, self.canvas.view_transform
        ).get_handle_positions()
        return [handle * self.canvas.magnification for handle in handles]

    def rotate_boundary(self, *positions):
        """Drag the nearest rotation handle to each of `positions` in order."""
        for position in positions:
            target = QPointF(self.to_pixel(position))
            nearest_handle = min(
                self.locate_handles(), key=lambda handle: (handle - target).manhattanLength()
            )
            self.drag(nearest_handle, position)

    def locate_on_contour(self, score, fraction):
        """Return the pixel at `fraction` of the length of the contour for `score`."""
        return (
            LinearBoundary(self.frame.hyperplane, self.canvas.view_transform)
            .get_segment(score)
            .pointAt(fraction)
            * self.canvas.magnification
        )

    def measure_pixels_from_contour(self, pixel, score=0.0):
        hyperplane = self.frame.hyperplane
        unit_vector = self.map_to_pixel("data", 1, 0) - self.map_to_pixel("data", 0, 0)
        score_offset = hyperplane[:2] @ self.map_to_data("data", pixel) + hyperplane[2] - score
        return abs(score_offset) / np.hypot(*hyperplane[:2]) * unit_vector.x()

    def locate_margin_marker(self, index):
        return self.find_plot("margins").get_dot_position(index) * self.get_magnification("margins")

    def drag_chord(self, end, margin):
        plot = self.find_plot("margins")
        self.drag(
            plot.chord_tool.get_endpoint_positions()[end] * plot.magnification,
            self.map_to_pixel("margins", margin, 2),
            widget=plot,
        )

    @property
    def chord_captions(self):
        return self.find_plot("margins").chord_tool.format_captions()

    @property
    def loss_totals(self):
        return self.find_plot("margins").format_totals()

    @property
    def is_hint_visible(self):
        return self.canvas.hint.is_visible

    @property
    def keyboard_cursor(self):
        """The position of the keyboard cursor, in pixels."""
        return self.canvas.keyboard_controller.cursor_position

    @property
    def probability_lines(self):
        return self.find_plot("probability").format_readout_rows()

    @property
    def metrics(self):
        return self.find_plot("metrics").statistics.result[1]

    @property
    def comparison(self):
        return self.find_plot("compare").statistics.result

    @property
    def loss_surface(self):
        return self.find_plot("landscape").loss_surface.result

    def to_pixel(self, position):
        """Convert `position`, a Qt point or (x, y) in data coordinates, to a `QPoint`."""
        if isinstance(position, QPoint | QPointF):
            return QPointF(position).toPoint()
        return self.canvas.map_point_to_widget(*position).toPoint()

    def click(self, position, button=LEFT, widget=None):
        QTest.mouseClick(
            get_mouse_target(widget or self.canvas), button, pos=self.to_pixel(position)
        )

    def hover(self, position, widget=None):
        widget = widget or self.canvas
        QTest.mouseMove(
            self.window.windowHandle(), widget.mapTo(self.window, self.to_pixel(position))
        )

    def drag(self, *positions, button=LEFT, release=True, widget=None):
        widget = get_mouse_target(widget or self.canvas)
        pixels = [self.to_pixel(position) for position in positions]
        QTest.mousePress(widget, button, pos=pixels[0])
        for pixel in pixels[1:]:
            QTest.mouseMove(widget, pixel)
        if release:
            QTest.mouseRelease(widget, button, pos=pixels[-1])

    def move_mouse(self, position):
        QTest.mouseMove(get_mouse_target(self.canvas), self.to_pixel(position))

    def release_mouse(self, position):
        QTest.mouseRelease(get_mouse_target(self.canvas), LEFT, pos=self.to_pixel(position))

    def scroll_wheel(self, widget, at, dx=0, dy=0):
        event = QWheelEvent(
            at,
            at,
            QPoint(),
            QPoint(dx, dy),
            Qt.MouseButton.NoButton,
            Qt.KeyboardModifier.NoModifier,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(get_mouse_target(widget), event)

    def find_button(self, text, card=None):
        buttons = (self.get_card(card) if card else self.window).findChildren(QAbstractButton)
        (button,) = [
            candidate for candidate in buttons if candidate.text() == text and candidate.isVisible()
        ]
        return button

    def click_button(self, text, card=None):
        QTest.mouseClick(self.find_button(text, card), LEFT)
        QApplication.processEvents()

    def select_menu_item(self, button, item_text):
        """Select `item_text` in the drop-down menu of `button`."""
        menu = self.find_button(button).menu()
        menu.popup(QPoint())
        for submenu in menu.findChildren(QMenu):
            if any(candidate.text() == item_text for candidate in submenu.actions()):
                menu.setActiveAction(submenu.menuAction())  # Opens the submenu.
                menu = submenu
        (action,) = [candidate for candidate in menu.actions() if candidate.text() == item_text]
        menu.setActiveAction(action)
        QTest.keyClick(menu, Qt.Key.Key_Return)
        self.window.activateWindow()
        QApplication.processEvents()

    def press_keys(self, sequence):
        QTest.keySequence(self.window, sequence)

    def type_into(self, name, text):
        editor = self.find_widget(name)
        editor.selectAll()
        QTest.keyClicks(editor, text)
        QTest.keyClick(editor, Qt.Key.Key_Return)

    def select_option(self, name, value):
        combo_box = self.window.findChild(QComboBox, name)
        combo_box.showPopup()
        combo_box.view().setCurrentIndex(combo_box.model().index(combo_box.findData(value), 0))
        QTest.keyClick(combo_box.view(), Qt.Key.Key_Return)
        self.window.activateWindow()
        QApplication.processEvents()

    def submit_file_dialog(self, path):
        """Enter `path` in the visible file dialog and accept it."""
        (dialog,) = [child for child in self.window.findChildren(QFileDialog) if child.isVisible()]
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.run_until_idle()
        self.window.activateWindow()
        QApplication.processEvents()

    def trigger_action(self, text):
        (action,) = [candidate for candidate in self.window.actions() if candidate.text() == text]
        assert action.isEnabled()
        action.trigger()
        self.run_until_idle()

    def start_presenting(self, width=1920, height=1080):
        """Enter presenter mode at a projector's resolution, which exceeds the test screen's."""
        self.press_keys("F5")
        QTest.qWait(10)
        self.window.showNormal()
        self.window.resize(width, height)
        QTest.qWait(30)
        self.window.activateWindow()
        QTest.qWait(10)

    def wait_for_tasks(self):
        """Wait for background tasks, blocking so that the playback timer starts no more of them."""
        deadline = time.monotonic() + TASK_TIMEOUT_SECONDS
        while busy_runners := find_busy_runners(self.window):
            assert time.monotonic() < deadline
            busy_runners[0].wait_for_tasks()
            QApplication.processEvents()

    def run_until_idle(self):
        """Run training to completion, without waiting for the playback timer."""
        self.playback.advance_steps()
        self.wait_for_tasks()
        while self.playback.timer.isActive():
            self.playback.advance_steps(1000 if self.playback.is_playing else 0)
            self.wait_for_tasks()
        QApplication.processEvents()
