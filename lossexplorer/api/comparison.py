"""`compare`: train several losses on the same data."""

import html
import os
from collections.abc import Sequence
from copy import replace
from functools import cached_property
from typing import Any, Unpack

from lossexplorer.api.figures import Figure, StyleKeywords, format_image_tag
from lossexplorer.api.fitting import Fit
from lossexplorer.api.keywords import FitKeywords, expand_keyword_signature, parse_keywords
from lossexplorer.api.scene_builder import build_scene
from lossexplorer.core.errors import InputError
from lossexplorer.core.losses import CLASSIC_LOSSES, LOSSES
from lossexplorer.experiment.analysis import loss_comparison
from lossexplorer.experiment.settings import get_unsupported_loss_reason
from lossexplorer.text.formatting import format_number


class Comparison:
    """A `Fit` for each loss, and the mean loss of each classifier under every loss."""

    def __init__(self, fits: dict[str, Fit]) -> None:
        self.fits = fits

    @cached_property
    def table(self) -> dict[str, list[Any]]:
        """Columns for `pandas.DataFrame`: a row for each fit, with its mean loss under each."""
        entries = [
            loss_comparison.ComparisonEntry.from_frame(fit._final_frame)
            for fit in self.fits.values()
        ]
        result = loss_comparison.compare_losses(entries)
        columns: dict[str, list[Any]] = {"loss": list(self.fits)}
        # Each fit counts its errors at the threshold, if there is one.
        columns["errors"] = [fit.errors for fit in self.fits.values()]
        if result.test_error_counts:
            columns["test_errors"] = [fit.test_errors for fit in self.fits.values()]
        return columns | dict(zip(self.fits, result.mean_losses.T.tolist(), strict=True))

    def figure(self, view: str = "compare", **style: Unpack[StyleKeywords]) -> Figure:
        first_fit = next(iter(self.fits.values()))
        options = replace(
            first_fit._view_options, compared_losses=tuple(self.fits), active_tab="compare"
        )
        return Figure(first_fit._scene, options, view, style)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the figure as .png, .svg or .pdf."""
        self.figure().save(path)

    def __repr__(self) -> str:
        rows = self._format_rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths, strict=True)) for row in rows)

    def _repr_png_(self) -> bytes:
        return self._png_bytes

    def _repr_html_(self) -> str:
        header, *rows = ([*map(html.escape, row)] for row in self._format_rows())
        html_rows = [f"<tr><th>{'</th><th>'.join(header)}</th></tr>"]
        html_rows += [f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows]
        image_tag = format_image_tag(self._png_bytes, "png", "Comparison of losses")
        return f"{image_tag}<table>{''.join(html_rows)}</table>"

    @cached_property
    def _png_bytes(self) -> bytes:
        return self.figure()._repr_png_()

    def _format_rows(self) -> list[list[str]]:
        rows = [list(self.table), *zip(*self.table.values(), strict=True)]
        return [
            [format_number(cell) if isinstance(cell, float) else str(cell) for cell in row]
            for row in rows
        ]


@expand_keyword_signature
def compare(
    data: Any,
    labels: Any = None,
    *,
    losses: Sequence[str] | None = None,
    **keywords: Unpack[FitKeywords],
) -> Comparison:
    """Train each of `losses` (default: the six classic ones). Other arguments are as for `fit`."""
    if keywords.get("loss") is not None or isinstance(losses, str):
        raise InputError('Name the losses in a list, as in losses=["hinge", "log"].')
    scene, classes, threshold = build_scene(data, labels, dict(keywords))
    if losses is None:
        losses = [
            name
            for name in CLASSIC_LOSSES
            if not get_unsupported_loss_reason(LOSSES[name], scene.settings.is_network)
        ]
    names = [parse_keywords({"loss": name})["loss"] for name in losses]
    if not 0 < len(names) <= len(LOSSES):
        raise InputError(f"A comparison takes from 1 to {len(LOSSES)} losses, got {len(names)}.")
    for name in names:
        scene.with_settings(loss=name, optimizer="auto")  # raises InputError if unsupported
    scenes = (scene.with_compatible_settings(loss=name) for name in names)
    fits = {loss_scene.loss.name: Fit(loss_scene, classes, threshold) for loss_scene in scenes}
    return Comparison(fits)
