"""The Network view: the diagram or the hidden feature space, under an explanatory headline."""

from functools import partial
from typing import override

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from lossexplorer.text.formatting import format_count
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ToggleSpec, ViewSpec
from lossexplorer.ui.views.conditional_views import (
    HeadlineView,
    UnavailableReason,
    check_has_points,
)
from lossexplorer.ui.views.network.diagram import NetworkDiagram
from lossexplorer.ui.views.network.hidden_space import HiddenSpacePlot

MAX_DEAD_UNIT_CHECK_SAMPLES = 5000  # larger datasets skip the check
ACTIVATION_MAP_CAPTION = "Each square shows a unit’s activation over the canvas."


class NetworkHeadline(HeadlineView):
    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__(workspace, for_export, "network", "What the network’s diagram shows")

    @override
    def should_show_plot(self, plot: PlotView) -> bool:
        return isinstance(plot, HiddenSpacePlot) == self.options.shows_hidden_space

    @override
    def update_data(self) -> None:
        self.set_unavailable_reason(self._check_has_network() or check_has_points(self.workspace))
        if self.update_cache_key("plot", self.options.shows_hidden_space):
            self.update_panel_layout()

    def _check_has_network(self) -> UnavailableReason | None:
        network = self.frame.scene.model.network
        update_settings = partial(self.workspace.document.update_settings, "change of features")
        if not network:
            message = "There is no network to show, since the features are not set to “network”."
            return UnavailableReason(
                message, "Use a network", partial(update_settings, features="network")
            )
        if self.options.shows_hidden_space and network.hidden_layer_sizes[-1] != 2:
            message = (
                f"This view needs 2 units in the last hidden layer, one for each axis, "
                f"not {network.hidden_layer_sizes[-1]}."
            )
            use_two_units = partial(update_settings, hidden=f"{network.hidden_layer_sizes[0]},2")
            return UnavailableReason(message, "End the network in two units", use_two_units)
        return None

    def _count_dead_units(self) -> int:
        """Return the number of ReLU units whose activation is 0 for every training point."""
        frame = self.frame
        network = self.frame.scene.model.network
        if (
            not network
            or network.activation != "relu"
            or len(frame.objective) > MAX_DEAD_UNIT_CHECK_SAMPLES
        ):
            return 0
        _, *hidden_activations = network.compute_activations(
            network.get_layer_weights(frame.theta), frame.objective.features[:, :]
        )
        return sum(int((~layer[:-1].any(axis=1)).sum()) for layer in hidden_activations)

    @override
    def format_headline(self) -> str:
        if dead_unit_count := self._count_dead_units():
            subject = "it gets" if dead_unit_count == 1 else "they get"
            count_text = format_count(dead_unit_count, "unit")
            note = f"Dead: {count_text}, 0 at every point, so {subject} no gradient."
            if self.options.shows_hidden_space:
                return f"The points, by their activations in the last hidden layer. {note}"
            return f"{ACTIVATION_MAP_CAPTION} {note}"
        if self.options.shows_hidden_space:
            return (
                "The points, by their activations in the last hidden layer. The network warps the "
                "grid, so that here its decision boundary is linear."
            )
        hover_hint = "" if self.for_export else " Hover over one."
        return (
            f"{ACTIVATION_MAP_CAPTION} A thick line is a large weight. "
            f"Blue is positive, orange negative.{hover_hint}"
        )


def _create_panel(workspace: Workspace, for_export: bool) -> QWidget:
    headline = NetworkHeadline(workspace, for_export)
    return headline.create_panel(
        NetworkDiagram(workspace, for_export), HiddenSpacePlot(workspace, for_export)
    )


HIDDEN_SPACE_TOGGLE = ToggleSpec(
    "shows_hidden_space",
    "The network’s learned space",
    "learned space",
    "Plot the points by their activations in the last hidden layer",
    is_applicable=lambda workspace: workspace.document.scene.settings.is_network,
)
VIEW = ViewSpec(
    "network",
    "Network",
    "The network: {loss} loss",
    "A neural network’s units, and the features that it learns",
    _create_panel,
    (HIDDEN_SPACE_TOGGLE,),
    get_page_size=lambda _: QSize(640, 520),
    minimum_size=(420, 220),
)
