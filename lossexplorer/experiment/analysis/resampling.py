"""Refit a scene on new samples or bootstrap samples (Efron, 1979), and measure the variance."""

from copy import replace
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import select_subsample_indices
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.losses import MarginLoss
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import predict_labels
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.trainer import Trainer

RESAMPLE_COUNT = 20
MAX_RESAMPLING_POINTS = 5000
MAX_RESAMPLING_LOSSES = 3  # more sets of decision boundaries would be unreadable
MAX_DISAGREEMENT_POINTS = 1000  # a larger data set is subsampled
RESAMPLING_SEED_OFFSET = 2_000_000  # avoids the seeds of new training and test samples


class ResamplingResult(NamedTuple):
    loss: MarginLoss
    is_from_distribution: bool  # False for bootstrap samples
    final_frames: list[Frame]  # of each sample that has two classes
    disagreement_rate: float  # the mean fraction of points that two fits classify differently


@dataclass(frozen=True)
class ResamplingRequest:
    """A scene to refit. Two requests are equal if they produce the same classifiers."""

    cache_key: object
    scene: Scene = field(compare=False)

    @classmethod
    def from_scene(cls, scene: Scene) -> ResamplingRequest:
        initial_theta_bytes = None if scene.initial_theta is None else scene.initial_theta.tobytes()
        return cls(
            (scene.data, scene.is_edited, scene.scaler, scene.settings, initial_theta_bytes), scene
        )


def draw_resample(scene: Scene, resample_index: int) -> LabeledDataset:
    """Draw a training set of the scene's size, from its distribution or by stratified bootstrap."""
    if scene.distribution and (dataset_spec := scene.dataset_spec):
        seed = RESAMPLING_SEED_OFFSET + RESAMPLE_COUNT * dataset_spec.seed + resample_index
        data = replace(dataset_spec, seed=seed).generate_data()
        return data.split_train_test(scene.test_fraction, scene.settings.seed)[0]
    data = scene.data
    rng = np.random.default_rng(resample_index)
    class_rows = [np.flatnonzero(data.labels == label) for label in range(len(data.class_names))]
    resampled_rows = [rng.choice(rows, len(rows)) for rows in class_rows]
    return data.select_subset(np.concatenate(resampled_rows))


@lru_cache(maxsize=MAX_RESAMPLING_LOSSES + 1)  # an export reuses the window's fits
def fit_resamples(request: ResamplingRequest) -> ResamplingResult:
    scene = request.scene
    if scene.algorithm.is_self_tuning and scene.settings.steps is None:
        scene = scene.with_settings(optimizer="exact")  # intermediate steps are not displayed
    final_frames = []
    for resample_index in range(RESAMPLE_COUNT):
        resampled_scene = scene.with_fields(
            data=draw_resample(scene, resample_index), test_data=None, warm_start_theta=None
        )
        if resampled_scene.is_trainable:
            trainer = Trainer.without_history(resampled_scene)
            final_frames.append(trainer.compute_final_frame(trainer.initial_state))
    disagreement_rate = _compute_disagreement_rate(scene, final_frames)
    return ResamplingResult(scene.loss, bool(scene.distribution), final_frames, disagreement_rate)


def _compute_disagreement_rate(scene: Scene, frames: list[Frame]) -> float:
    points = scene.points[select_subsample_indices(len(scene.points), MAX_DISAGREEMENT_POINTS)]
    predictions = [predict_labels(frame, points) for frame in frames]
    pairwise_rates = [
        np.mean(labels != other_labels)
        for index, labels in enumerate(predictions)
        for other_labels in predictions[:index]
    ]
    return float(sum(pairwise_rates) / max(len(pairwise_rates), 1))
