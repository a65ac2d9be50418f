"""The Help menu's dialogs: mouse and keyboard reference, glossary and credits."""

import html
from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QTextBrowser, QWidget

from lossexplorer.io.bundled_datasets import BUNDLED_DATASETS
from lossexplorer.text.glossary import GLOSSARY, filter_glossary
from lossexplorer.ui.widgets.controls import make_column
from lossexplorer.ui.widgets.dialogs import show_message
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.version import __version__

GLOSSARY_TERM_WIDTH_PX = 170
MOUSE_HELP = frozendict(
    {
        "Click": "Add a point",
        "Right click": "Add a point of the other class",
        "Drag a point": "Move it",
        "Drag a handle": "Rotate the decision boundary",
        "Drag the boundary": "Shift it",
        "Drag a dashed line": "Scale the weights, which changes ‖w‖",
        "Wheel, or pinch": "Zoom",
        "Middle drag, or two fingers": "Pan",
    }
)
CANVAS_KEY_HELP = frozendict(
    {
        "Arrows": "Show a cursor among the points, and move it",
        "Shift+Arrows": "Move it in small steps",
        "Enter": "Add a point at the cursor",
        "Shift+Enter": "Add a point of the other class",
        "M": "Pick up the nearest point, so that the arrows move it, or put it down",
        "Delete": "Remove the nearest point",
    }
)


def show_shortcuts(window: QWidget) -> None:
    native_format = QKeySequence.SequenceFormat.NativeText
    keys = {
        action.shortcut().toString(native_format): action.text().removesuffix("…")
        for action in window.actions()
        if not action.shortcut().isEmpty()
    }
    keys["Space"] = "Play or pause"
    keys["Esc"] = "Leave presenter mode"
    tables: dict[str, Mapping[str, str]] = {
        "Mouse": MOUSE_HELP,
        "Points by keyboard": CANVAS_KEY_HELP,
        "Keys": keys,
    }
    show_help_page(window, "Mouse and keys", _format_html_tables(tables, 150))


def show_glossary(window: QWidget) -> None:
    filter_edit = set_properties(
        QLineEdit(placeholderText="Filter the terms", clearButtonEnabled=True),
        objectName="glossaryFilter",
        accessibleName="Filter the terms",
        toolTip="Show only the entries that contain this text",
    )
    markup = _format_html_tables(GLOSSARY, GLOSSARY_TERM_WIDTH_PX)
    browser = show_help_page(window, "Glossary", markup, 680, filter_edit)

    def apply_filter(query: str) -> None:
        matches = _format_html_tables(filter_glossary(query), GLOSSARY_TERM_WIDTH_PX)
        browser.setHtml(matches or "<p>No entry contains that text.</p>")

    filter_edit.textChanged.connect(apply_filter)
    filter_edit.setFocus()


def show_about(parent: QWidget) -> None:
    show_message(
        parent,
        f"Loss Explorer {__version__}",
        "See how a classification loss shapes a classifier.\n"
        "Free software under the MIT license, built on Qt (LGPL) and numpy.\n\n"
        + "\n".join(
            f"{dataset.title}: {dataset.attribution}" for dataset in BUNDLED_DATASETS.values()
        ),
    )


def _format_html_tables(tables: Mapping[str, Mapping[str, str]], term_width_px: int) -> str:
    """Return a heading and a two-column HTML table for each entry of `tables`."""
    row_template = f"<tr><td width={term_width_px}><b>{{}}</b></td><td>{{}}</td></tr>"
    markup = ""
    for title, rows in tables.items():
        rows_html = "".join(row_template.format(*map(html.escape, row)) for row in rows.items())
        markup += f"<h3>{title}</h3><table cellspacing=4>{rows_html}</table>"
    return markup


def show_help_page(
    parent: QWidget, title: str, markup: str, width: int = 600, header: QWidget | None = None
) -> QTextBrowser:
    """Show the HTML `markup` in a modeless dialog, and return the dialog's text browser."""
    browser = set_properties(QTextBrowser(), html=markup)
    dialog = set_properties(QDialog(parent), windowTitle=title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.rejected.connect(dialog.close)
    layout = make_column(browser, buttons, margins=(12, 12, 12, 12), spacing=10)
    if header:
        layout.insertWidget(0, header)
    dialog.setLayout(layout)
    # Enter in `header` must not close the dialog.
    buttons.button(QDialogButtonBox.StandardButton.Close).setAutoDefault(header is None)
    dialog.resize(width, 560)
    dialog.show()
    return browser
