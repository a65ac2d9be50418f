"""Fixtures that open a main window and close it after the test."""

import pytest
from PySide6.QtCore import QEvent, QSettings

from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.widgets.theme import defer_stylesheet
from tests.support.user import User


@pytest.fixture
def open_app(qapp, qtbot, make_scene):
    """Yield a factory that opens a main window and returns its `User`."""
    windows = []

    def open_window(*arguments, scene=None, options=None, **settings):
        with defer_stylesheet(qapp):  # as at launch
            window = MainWindow(scene or make_scene(*arguments, **settings), options)
            windows.append(window)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        return User(window, qtbot)

    yield open_window
    for window in windows:
        window.force_close()
        window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    QSettings().clear()
    assert not qapp.topLevelWidgets()


@pytest.fixture
def user(open_app):
    """Return a `User` of the default window, after training has finished."""
    default_user = open_app()
    default_user.run_until_idle()
    return default_user
