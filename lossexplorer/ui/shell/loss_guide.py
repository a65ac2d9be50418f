"""The loss guide: a table of loss properties, in which each cell links to an example scene."""

import html

from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QWidget

from lossexplorer.core.losses import LOSSES, MarginLoss
from lossexplorer.text.loss_properties import LOSS_PROPERTIES
from lossexplorer.ui.shell.help_dialogs import show_help_page
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.theme import get_theme

LOSS_GUIDE_TITLE = "Which loss should I use?"
INTRODUCTION_HTML = (
    "If you need probabilities, choose a loss that estimates them. If some points may be "
    "mislabeled, avoid a loss whose gradient keeps growing with the size of the error. With a "
    "convex loss and a linear model, every local minimum is a global minimum. "
    "<b>Click a cell to see an example.</b> Undo restores your own points."
)


def show_loss_guide(window: QWidget, workspace: Workspace) -> None:
    headings = "".join(
        f"<th align=left>{loss_property.heading}</th>" for loss_property in LOSS_PROPERTIES
    )
    rows = "".join(
        map(_format_loss_row, (loss for loss in LOSSES.values() if not loss.strategy.is_joint))
    )
    table = f"<table cellspacing=0 cellpadding=6><tr><th></th>{headings}</tr>{rows}</table>"
    browser = show_help_page(window, LOSS_GUIDE_TITLE, f"<p>{INTRODUCTION_HTML}</p>{table}", 960)
    browser.setOpenLinks(False)

    def open_scene(link: QUrl) -> None:
        name, property_index = link.toString().split("/")
        loss_property = LOSS_PROPERTIES[int(property_index)]
        workspace.open_scene(
            "choice of example",
            loss_property.build_example_scene(LOSSES[name]),
            loss_property.view_options,
        )
        browser.window().close()

    browser.anchorClicked.connect(open_scene)


def _format_loss_row(loss: MarginLoss) -> str:
    def format_cell(property_index: int, text: str, style: str) -> str:
        link = f'<a href="{loss.name}/{property_index}" style="text-decoration: none; {style}">'
        return f"<td>{link}{html.escape(text)}</a></td>"

    title_cell = format_cell(
        0, loss.title, f"font-weight: bold; color: {get_theme().get_loss_color(loss)}"
    )
    cells = (
        format_cell(property_index, loss_property.describe_loss(loss), f"color: {get_theme().text}")
        for property_index, loss_property in enumerate(LOSS_PROPERTIES)
    )
    return f"<tr>{title_cell}{''.join(cells)}</tr>"
