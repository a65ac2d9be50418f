"""The help dialogs and the hover state of card buttons."""

from PySide6.QtCore import QPoint, QRect
from PySide6.QtGui import QInputDevice
from PySide6.QtWidgets import QApplication, QDialog, QTextBrowser

from lossexplorer.ui.shell.help_dialogs import show_glossary
from tests.support.pixels import image_to_array


def test_help_dialogs_list_shortcuts_and_symbols(user):
    user.press_keys("F1")
    show_glossary(user.window)
    shortcuts, glossary = (
        page.toPlainText() for page in user.window.findChildren(QTextBrowser)[-2:]
    )
    assert {"Shift+Enter", "M", "Space", "F5", "Esc"} <= set(shortcuts.splitlines())
    symbols = "x y t w b θ s m L L′ J ‖w‖ φ σ p g r H λ₁ λ₂ γ ε c n gradient NLL BCE softmax"
    assert set(symbols.split()) <= set(glossary.splitlines())
    for dialog in user.window.findChildren(QDialog):
        dialog.close()


def test_card_buttons_are_visible_only_on_hover(user, monkeypatch):
    monkeypatch.setattr(QInputDevice, "devices", list)  # Other tests register a touch device.
    button = user.find_button("gradients")

    def is_button_drawn():
        QApplication.processEvents()
        rect = QRect(button.mapTo(user.window, QPoint()), button.size())
        return image_to_array(user.window.grab(rect).toImage()).min() < 200

    user.hover((0, 3))
    assert is_button_drawn()
    user.hover(QPoint(100, 100), user.find_plot("margins"))
    assert not is_button_drawn()
