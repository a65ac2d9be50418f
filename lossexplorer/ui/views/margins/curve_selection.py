"""Selection and emphasis of the curves drawn in addition to the selected loss."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from lossexplorer.core.losses import CLASSIC_LOSSES, LOSSES, MarginLoss, find_loss
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import ToggleSpec
from lossexplorer.ui.widgets.controls import add_checkable_action, make_menu_button

BOLD_CURVES_TOGGLE = ToggleSpec(
    "uses_bold_curves",
    "All curves bold",
    "bold",
    "Draw every curve in bold, like the selected loss",
    "B",
)
GRADIENT_CURVE_TOGGLE = ToggleSpec(
    "shows_gradient_curve",
    "Gradient magnitude curve",
    "gradient",
    "Plot |L′(m)|, the gradient magnitude at each margin, instead of the loss",
    is_menu_only=True,
)


def get_visible_curve_names(options: ViewOptions) -> tuple[str, ...]:
    """Return `plotted_losses` if set, else the compared losses, else the classic losses."""
    if options.plotted_losses is not None:
        return options.plotted_losses
    return options.compared_losses or tuple(CLASSIC_LOSSES)


def get_secondary_losses(options: ViewOptions, selected_loss: MarginLoss) -> list[MarginLoss]:
    """Return the visible losses other than `selected_loss`."""
    if options.shows_chord:
        return []  # other curves would obscure the chord
    return [
        find_loss(name) for name in get_visible_curve_names(options) if name != selected_loss.name
    ]


def toggle_curve(workspace: Workspace, name: str) -> None:
    visible_names = get_visible_curve_names(workspace.options)
    other_names = tuple(other_name for other_name in visible_names if other_name != name)
    workspace.view_state.update_options(
        plotted_losses=other_names if name in visible_names else (*other_names, name)
    )


def populate_curves_menu(workspace: Workspace, menu: QMenu) -> None:
    options = workspace.options
    selected_name = workspace.document.scene.settings.loss
    for toggle in (GRADIENT_CURVE_TOGGLE, BOLD_CURVES_TOGGLE):
        add_checkable_action(
            menu,
            toggle.menu_text,
            toggle.is_checked(options),
            partial(toggle.toggle_option, workspace),
        )
    menu.addAction(
        "Hide the others", partial(workspace.view_state.update_options, plotted_losses=())
    )
    menu.addAction(
        "Show the usual ones", partial(workspace.view_state.update_options, plotted_losses=None)
    )
    menu.addSeparator()
    for name, loss in LOSSES.items():
        if not loss.strategy.is_joint:  # a multiclass loss shares the curve of its binary form
            is_visible = name == selected_name or name in get_visible_curve_names(options)
            action = add_checkable_action(
                menu, loss.title, is_visible, partial(toggle_curve, workspace, name)
            )
            action.setEnabled(name != selected_name)


def create_curves_button(workspace: Workspace) -> QWidget:
    tooltip = "Show or hide each curve, or make them all bold"
    return make_menu_button("curves", tooltip, partial(populate_curves_menu, workspace))
