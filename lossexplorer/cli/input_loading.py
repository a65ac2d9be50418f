"""Open a command's FILE and apply the command-line options to its scene."""

import argparse
import sys
from copy import replace
from typing import Any

from lossexplorer.cli.streams import print_diagnostic
from lossexplorer.experiment.settings import SETTING_SPECS, parse_number_list
lazy from lossexplorer.api.scene_builder import apply_scene_options
lazy from lossexplorer.experiment.scene import Scene, create_default_scene
lazy from lossexplorer.io.loading import (
    OpenResult,
    TableOptions,
    open_source,
    open_source_or_defer_label,
)
lazy from lossexplorer.io.scene_file import save_scene


def open_input(options: argparse.Namespace, *, can_defer_label: bool = False) -> OpenResult:
    """Open `options.file`, apply the other options, and save the scene if `--save` is set.

    With `can_defer_label`, the choice of a table's label column may be left to the window.
    """
    result = _open_file(options, can_defer_label=can_defer_label)
    if sys.stderr:
        for note in result.scene.data.import_notes:
            print_diagnostic(f"{options.file}: {note}")

    # After an override the scene differs from its file, so the fingerprint and lesson are dropped.
    overrides = _collect_scene_overrides(options, result.scene)
    if overrides:
        scene = apply_scene_options(result.scene, **overrides)
        result = result._replace(scene=scene, fingerprint=None, lesson=None)
    if options.threshold is not None:
        view_options = replace(result.view_options, threshold=options.threshold)
        result = result._replace(view_options=view_options, fingerprint=None, lesson=None)

    for name, spec in SETTING_SPECS.items():
        if name in overrides and (reason := spec.get_unused_reason(result.scene.settings)):
            print_diagnostic(f"--{name.replace('_', '-')} {reason}")
    if options.save:
        fingerprint = save_scene(options.save, result.scene, result.view_options)
        result = result._replace(fingerprint=fingerprint)
    return result


def _open_file(options: argparse.Namespace, *, can_defer_label: bool) -> OpenResult:
    columns = options.columns.split(",") if options.columns else None
    table_options = TableOptions(
        columns, options.label, options.positive, not options.no_standardize, options.encoding
    )
    default_scene = create_default_scene()
    if options.file is None:
        return OpenResult(default_scene)
    if can_defer_label:
        return open_source_or_defer_label(options.file, default_scene, table_options)
    return open_source(options.file, default_scene, table_options)


def _collect_scene_overrides(options: argparse.Namespace, scene: Scene) -> dict[str, Any]:
    """Return the keywords of `apply_scene_options` that `options` sets."""
    overrides = {
        name: value
        for name in (*SETTING_SPECS, "test_share", "label_noise")
        if (value := getattr(options, name)) is not None
    }
    if options.no_standardize and scene.is_standardized:  # only true of a saved scene
        overrides["standardize"] = False
    if options.start is not None:
        overrides["start"] = parse_number_list(options.start)
    return overrides
