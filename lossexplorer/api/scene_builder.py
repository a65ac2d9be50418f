"""Build a scene from a user's data and options."""

import os
import re
import warnings
from copy import replace
from typing import Any

from numpy.typing import NDArray

from lossexplorer.api.input_validation import parse_training_data
from lossexplorer.api.keywords import (
    find_class_index,
    format_class_name,
    parse_keywords,
    parse_path,
)
from lossexplorer.core.errors import InputError
from lossexplorer.core.features.feature_map import FEATURE_MAPS
from lossexplorer.experiment.scaler import StandardScaler
from lossexplorer.experiment.scene import Scene, create_default_scene
from lossexplorer.experiment.settings import SETTING_SPECS, parse_class_weights
from lossexplorer.io.loading import TableOptions, open_source


def build_scene(
    data: Any, labels: Any, keywords: dict[str, Any]
) -> tuple[Scene, NDArray[Any] | None, float | None]:
    """Return the scene, the caller's class labels (None for a file) and the threshold."""
    if isinstance(labels, str) and keywords.get("label") is None:
        keywords["label"] = labels
        labels = None
    options = parse_keywords(keywords)
    columns = options.pop("columns", None)
    label = options.pop("label", None)
    positive = options.pop("positive", None)
    encoding = options.pop("encoding", None)
    threshold = options.pop("threshold", None)
    is_file = isinstance(data, str | os.PathLike)
    if labels is not None and (is_file or label is not None):
        raise InputError("The labels come from a column here, so they cannot be given as well.")
    if is_file:
        positive = None if positive is None else format_class_name(positive)
        table_options = TableOptions(columns, label, positive, encoding=encoding)
        scene = open_source(str(parse_path(data)), create_default_scene(), table_options).scene
        classes = None
    elif encoding is not None:
        raise InputError("encoding requires a file, not points in memory.")
    else:
        dataset, classes = parse_training_data(data, labels, columns, label, positive)
        scene = Scene(dataset).with_table(dataset, "Points", options.get("standardize", False))
        map_type = FEATURE_MAPS.get(options.get("features", ""))
        has_hidden_layers = map_type is not None and map_type.feeds_hidden_layers
        options.setdefault("optimizer", "auto" if has_hidden_layers else "exact")
    scene = apply_scene_options(scene, **options)
    for name in options:
        if name not in SETTING_SPECS:
            continue
        if reason := SETTING_SPECS[name].get_unused_reason(scene.settings):
            reason = re.sub(r"--(\w+) ", r"\1=", reason)  # rewrite flags as keywords
            warnings.warn(f"{name} {reason}", stacklevel=3)
    return scene, classes, threshold


def apply_scene_options(
    scene: Scene,
    *,
    class_weight: str | tuple[float, ...] | dict[object, float] | None = None,
    test_share: float | None = None,
    label_noise: float | None = None,
    standardize: bool | None = None,
    start: tuple[float, ...] | None = None,
    **settings: Any,
) -> Scene:
    """Return `scene` with the options of the command line or of `fit` applied."""
    classes = scene.data.class_names
    if isinstance(class_weight, dict):
        weights_by_index = {
            find_class_index(key, classes): weight for key, weight in class_weight.items()
        }
        class_weight = tuple(weights_by_index.get(index, 1.0) for index in range(len(classes)))
    if class_weight is not None:
        text = class_weight if isinstance(class_weight, str) else ",".join(map(str, class_weight))
        settings["class_weight"] = parse_class_weights(text, classes)
    scene = scene.with_settings(**settings)
    if label_noise is not None:
        if scene.dataset_spec is None or scene.is_edited:
            raise InputError(
                "Label noise needs a generated data set, such as moons, with no edits."
            )
        scene = scene.with_resampled_data(replace(scene.dataset_spec, label_noise=label_noise))
    if test_share is not None:
        scene = scene.with_test_split(test_share)
    if standardize not in (None, scene.is_standardized):
        scaler = StandardScaler.from_points(
            scene.points, standardize=not scene.is_standardized, with_mean=scene.settings.bias
        )
        # A generated data set is never standardized, so the scene's source becomes a table.
        source = scene.source if isinstance(scene.source, str) else scene.source.name
        scene = scene.with_fields(is_standardized=standardize, scaler=scaler, source=source)
    return scene if start is None else scene.with_initial_hyperplane(tuple(start))
