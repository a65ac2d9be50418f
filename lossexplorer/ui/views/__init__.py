"""Registry of the views by name, in tab order."""

from lossexplorer.ui.views import (
    calibration,
    classic_losses,
    conditional_risk,
    loss_surface,
    metrics_table,
    probability,
    regularization,
    roc,
    training_curves,
    worked_step,
)
from lossexplorer.ui.views.base import ViewSpec
from lossexplorer.ui.views.canvas import data_canvas as canvas
from lossexplorer.ui.views.compare import comparison_panel as compare
from lossexplorer.ui.views.margins import margin_plot as margins
from lossexplorer.ui.views.network import network_panel as network

_VIEW_MODULES = (
    canvas,
    margins,
    training_curves,
    loss_surface,
    probability,
    metrics_table,
    worked_step,
    conditional_risk,
    calibration,
    roc,
    regularization,
    network,
    compare,
    classic_losses,
)
VIEWS: frozendict[str, ViewSpec] = frozendict(
    {module.VIEW.name: module.VIEW for module in _VIEW_MODULES}
)
TAB_VIEWS = frozendict({name: spec for name, spec in VIEWS.items() if spec.has_tab})
