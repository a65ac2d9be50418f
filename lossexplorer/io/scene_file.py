"""Convert between a `Scene` and its record, and save a scene file."""

from copy import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.labeled_dataset import MAX_COORDINATE, LabeledDataset
from lossexplorer.core.errors import InputError
from lossexplorer.core.optimizers.update_rules import UpdateRuleState
from lossexplorer.experiment.algorithm import AlgorithmKind
from lossexplorer.experiment.scaler import StandardScaler
from lossexplorer.experiment.scene import DatasetSpec, OptimizerCheckpoint, Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io import records
from lossexplorer.io.json_codec import encode_file, locate_errors, write_with_fingerprint
from lossexplorer.io.overwrite_check import FileFingerprint, check_overwrite
from lossexplorer.io.schema import PointIndices, PointRows, ProgressRecord, SceneRecord
from lossexplorer.lessons.lesson import SceneWithView, check_formula_count

# The rbf features square a point's distance from the center, in half extents.
_MAX_RBF_DISTANCE = 1e150
_MAX_STANDARDIZED_COORDINATE = 1e3 * MAX_COORDINATE
_MAX_PARAMETER = 1e200


def save_scene(
    path: Path,
    scene: Scene,
    view_options: ViewOptions,
    fingerprint: FileFingerprint | None = None,
    overwrite: bool = False,
) -> FileFingerprint:
    """Save a scene. By default, do not overwrite another kind of file, or one that has changed."""
    if not overwrite:
        check_overwrite(path, "scene", fingerprint)
    return write_with_fingerprint(path, encode_scene(scene, view_options))


def encode_scene(scene: Scene, view_options: ViewOptions) -> bytes:
    check_formula_count(SceneWithView(scene, view_options).loss_names)
    return encode_file(
        view=records.encode_view_options(view_options), scene=encode_scene_fields(scene)
    )


def encode_scene_fields(scene: Scene) -> dict[str, Any]:
    """Return the keys of `SceneRecord`. The points stay arrays, which are encoded in chunks."""
    _check_ranges(scene)
    source = scene.source
    record = SceneRecord(
        source=records.encode_dataset_spec(source) if isinstance(source, DatasetSpec) else source,
        columns=scene.data.feature_names,
        label=scene.data.label_column_name,
        classes=scene.data.class_names,
        skipped=scene.data.skipped_row_count,
        edited=scene.is_edited,
        standardised=scene.is_standardized,
        units=records.encode_scaler(scene.scaler),
        settings=records.encode_settings(scene.settings),
        start=None if scene.initial_theta is None else scene.initial_theta.tolist(),
        resume=None if scene.warm_start_theta is None else scene.warm_start_theta.tolist(),
        progress=_encode_checkpoint(scene.resumable_checkpoint),
        test_share=scene.test_fraction,
        mislabelled=_get_mislabeled_indices(scene.data),
        test_mislabelled=_get_mislabeled_indices(scene.test_data),
    )
    return structs.asdict(record) | {"test_points": scene.test_data, "points": scene.data}


def decode_scene(record: SceneRecord, json_path: str) -> Scene:
    """Build the scene of `record`, which error messages locate at `json_path`."""
    with locate_errors(json_path):
        source = record.source
        spec_or_name = source if isinstance(source, str) else records.decode_dataset_spec(source)
        scaler = records.decode_scaler(record.units)
        settings = records.decode_settings(record.settings)
    if record.points is not None:
        classes = record.classes or LabeledDataset.class_names
        data = _decode_dataset(record, record.points, record.mislabelled, classes)
    elif isinstance(spec_or_name, DatasetSpec):
        data = spec_or_name.generate_data()
    else:
        raise InputError('"points" is required unless "source" specifies a generated data set')
    test_data = None
    if record.test_points is not None:
        test_data = _decode_dataset(
            record, record.test_points, record.test_mislabelled, data.class_names
        )
    scene = Scene(
        data,
        spec_or_name,
        scaler,
        record.standardised,
        settings,
        test_data,
        record.test_share,
        is_edited=record.edited,
    )
    if record.points is None and test_data is None and record.test_share:
        scene = scene.with_test_split(record.test_share)
    scene = replace(
        scene,
        initial_theta=None if record.start is None else np.array(record.start),
        warm_start_theta=None if record.resume is None else np.array(record.resume),
    )
    _check_ranges(scene)
    if record.progress is None:
        return scene
    return replace(scene, checkpoint=_decode_checkpoint(record.progress, scene))


def count_points(record: SceneRecord) -> int:
    """Return the number of training and test points, without generating any."""
    if record.points is not None:
        training_count = len(record.points)
    else:
        training_count = 0 if isinstance(record.source, str) else max(record.source.size, 0)
    return training_count + len(record.test_points or ())


def _decode_dataset(
    record: SceneRecord,
    rows: PointRows,
    mislabeled_indices: PointIndices | None,
    classes: tuple[str, ...],
) -> LabeledDataset:
    table = np.fromiter(rows, (float, 3), len(rows))  # (n_samples, 3): x₁, x₂, class index
    max_class_index = int(table[:, 2].max(initial=0))
    if max_class_index >= len(classes):
        raise InputError(
            f"a point's class index must be less than {len(classes)}, got {max_class_index}"
        )
    labels = table[:, 2].astype(np.int8)
    data = LabeledDataset(
        table[:, :2].copy(), labels, classes, record.columns, record.skipped, record.label
    )
    if mislabeled_indices is None:
        return data
    max_point_index = max(mislabeled_indices, default=-1)
    if max_point_index >= len(data):
        raise InputError(
            f'a "mislabelled" index must be less than {len(data):,}, got {max_point_index:,}'
        )
    return replace(data, label_noise_mask=np.isin(np.arange(len(data)), mislabeled_indices))


def _get_mislabeled_indices(data: LabeledDataset | None) -> list[int] | None:
    if data is None or data.label_noise_mask is None:
        return None
    indices: list[int] = np.flatnonzero(data.label_noise_mask).tolist()
    return indices


def _decode_checkpoint(record: ProgressRecord, scene: Scene) -> OptimizerCheckpoint:
    buffers = tuple(np.array(item) if isinstance(item, list) else item for item in record.memory)
    scalar: tuple[int, ...] = ()
    vector = (scene.model.parameter_count,)
    shapes = {
        AlgorithmKind.MOMENTUM: [scalar, vector],
        AlgorithmKind.ADAM: [scalar, vector, vector, scalar],
    }
    expected_shapes = shapes.get(scene.algorithm.kind, [scalar])
    has_valid_shapes = not buffers or list(map(np.shape, buffers)) == expected_shapes
    is_nonnegative = all(np.all(buffer >= 0) for buffer in buffers[2:])
    if scene.warm_start_theta is None or not has_valid_shapes or not is_nonnegative:
        raise InputError(
            f'"progress" is not a valid state for the optimizer {scene.algorithm.optimizer.name!r}'
        )
    method_state = UpdateRuleState.from_buffers(buffers)
    return OptimizerCheckpoint(scene.warm_start_theta, scene.settings, record.step, method_state)


def _encode_checkpoint(checkpoint: OptimizerCheckpoint | None) -> ProgressRecord | None:
    if checkpoint is None:
        return None
    method_state = checkpoint.method_state
    buffers = [np.asarray(buffer) for buffer in method_state.to_buffers()] if method_state else []
    if not all(np.isfinite(buffer).all() for buffer in buffers):
        return None
    return ProgressRecord(checkpoint.step, [buffer.tolist() for buffer in buffers])


def _check_ranges(scene: Scene) -> None:
    """The writer checks these as the reader does, so that a saved file always opens."""
    for data in filter(None, (scene.data, scene.test_data)):
        _check_scaler(scene.scaler, data)
    for key, theta in (("start", scene.initial_theta), ("resume", scene.warm_start_theta)):
        if theta is not None:
            _check_theta(key, theta, scene)


def _check_scaler(scaler: StandardScaler, data: LabeledDataset) -> None:
    points = scaler.transform(data.points)
    max_distances = _MAX_RBF_DISTANCE * np.array(scaler.half_extent)
    overflows_rbf = (np.abs(points - scaler.center) > max_distances).any()
    if overflows_rbf or np.abs(points).max() > _MAX_STANDARDIZED_COORDINATE:
        raise InputError('the scaling in "units" puts the points out of range')


def _check_theta(key: str, theta: Array, scene: Scene) -> None:
    parameter_count = scene.model.parameter_count
    if len(theta) != parameter_count:
        raise InputError(f'"{key}" must have {parameter_count} parameters, got {len(theta)}')
    if not scene.settings.bias and theta[~scene.model.weight_mask].any():
        raise InputError(f'"{key}" has a nonzero bias, but the "bias" setting is false')
    if not np.abs(theta).max() <= _MAX_PARAMETER:
        raise InputError(f'"{key}" is out of range; values must be within ±{_MAX_PARAMETER:g}')
