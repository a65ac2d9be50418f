"""`fit`, and the trained classifier that it returns."""

import os
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lossexplorer.api.figures import Animation, Figure, StyleKeywords
from lossexplorer.api.input_validation import parse_prediction_points
from lossexplorer.api.keywords import FitKeywords, expand_keyword_signature, parse_path
from lossexplorer.api.scene_builder import build_scene
from lossexplorer.core.arrays import Array
from lossexplorer.core.errors import InputError
from lossexplorer.core.losses.links import compute_class_probabilities, find_inverse_link
from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.predictions import compute_split_auc, predict_labels
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.trainer import Trainer
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.text.fit_report import build_fit_record, format_fit_report, to_finite_or_none
from lossexplorer.text.likelihood import get_no_probability_reason
lazy from lossexplorer.api.qt_process import open_window
lazy from lossexplorer.io.scene_file import encode_scene, save_scene


class Fit:
    """A trained classifier. Each key of `fit --json` is an attribute."""

    n: int
    skipped: int
    columns: list[str]
    label: str | None
    classes: list[str]
    loss: str
    features: str
    weights: list[Any]  # a number for each feature, or such a list for each class
    bias: Any  # a number, or a list with one for each class
    objective: float | None
    errors: int
    status: str
    steps: int
    # Set only for a network, for a fit with a test set, and for a fit with a threshold.
    activation: str
    layers: list[dict[str, Any]]
    test_n: int
    test_errors: int
    test_loss: float | None
    threshold: float

    def __init__(
        self, scene: Scene, classes: NDArray[Any] | None = None, threshold: float | None = None
    ) -> None:
        if not scene.is_trainable:
            raise InputError("Training needs points of two classes.")
        if threshold is not None and len(scene.model.classes) > 2:
            raise InputError(
                f"A threshold needs two classes, got {len(scene.model.classes)}. "
                "For a table, use positive to select one class against the rest."
            )
        self._view_options = ViewOptions(threshold=threshold or 0.0)
        self._scene = scene
        self._trainer = Trainer.without_history(scene)
        self._final_frame = self._trainer.compute_final_frame(self._trainer.initial_state)
        self._class_labels = np.array(scene.data.class_names) if classes is None else classes
        self._base_record = build_fit_record(self._final_frame, threshold)
        vars(self).update(self._base_record)

    def __repr__(self) -> str:
        reference_solution = self._trainer.reference_solution
        if self._final_frame.state.status == SolverStatus.STOPPED:
            # The report of an unconverged run includes its distance from the optimum.
            reference_solution = self._trainer.get_reference_solution()

        return format_fit_report(
            self._final_frame, reference_solution, self._view_options.threshold
        )

    # The AUC sorts the scores, which can be as slow as the fit, so it is computed on demand.
    @cached_property
    def auc(self) -> float | None:
        return to_finite_or_none(
            compute_split_auc(self._final_frame, self._final_frame.train_split)
        )

    @cached_property
    def test_auc(self) -> float | None:
        test_split = self._final_frame.test_split
        if not test_split:
            return None
        return to_finite_or_none(compute_split_auc(self._final_frame, test_split))

    @cached_property
    def record(self) -> dict[str, Any]:
        test_fields = {"test_auc": self.test_auc} if "test_n" in self._base_record else {}
        return {**self._base_record, "auc": self.auc, **test_fields}

    @cached_property
    def history(self) -> dict[str, NDArray[Any]]:
        """Arrays with an element for step 0 and for each stored step, from a repeated run."""
        run = Run(self._scene)
        while not run.is_finished:
            run.advance_step()
        threshold = self._base_record.get("threshold")
        records = [
            build_fit_record(run.restore_frame(snapshot), threshold) for snapshot in run.snapshots
        ]
        return {
            "step": np.array([record["steps"] for record in records]),
            "objective": np.array([snapshot.objective_value for snapshot in run.snapshots]),
            **{
                key: np.array([record[key] for record in records])
                for key in ("errors", "weights", "bias")
            },
        }

    def figure(self, view: str = "all", **style: Unpack[StyleKeywords]) -> Figure:
        """Render any view that `render --view` accepts, such as "margins" or "landscape"."""
        return Figure(self._scene, self._view_options, view, style)

    def animate(
        self, view: str = "all", *, duration: float | None = None, **style: Unpack[StyleKeywords]
    ) -> Animation:
        """Animate training. The `exact` optimizer has no intermediate steps, so `auto` is used.

        `duration` is the GIF's seconds of motion, from 1 to 120. By default a frame lasts 50 ms.
        """
        scene = self._scene
        if scene.algorithm.is_exact:
            scene = scene.with_settings(optimizer="auto")
        return Animation(scene, self._view_options, view, style, duration)

    def show(self) -> None:
        """Open the window with this classifier, without blocking."""
        open_window(
            encode_scene(self._final_frame.apply_warm_start(self._scene), self._view_options)
        )

    def _repr_png_(self) -> bytes:
        return self.figure()._repr_png_()

    def scores(self, points: ArrayLike) -> Array:
        """Return the scores: (n_samples,), or (n_samples, n_classes) for a multiclass model."""
        scene = self._final_frame.scene
        theta = self._final_frame.theta
        rows = scene.scaler.transform_transposed(
            parse_prediction_points(points, scene.data.feature_names)
        )
        return scene.model.compute_scores(theta, rows).T

    def predict(self, points: ArrayLike) -> NDArray[Any]:
        """Return the predicted label of each of `points`."""
        rows = parse_prediction_points(points, self._scene.data.feature_names)
        class_indices = predict_labels(self._final_frame, rows, self._view_options.threshold)
        return np.asarray(self._class_labels.take(class_indices))

    def predict_proba(self, points: ArrayLike) -> Array:
        """Return probabilities of shape (n_samples, n_classes), in the order of `classes`."""
        loss = self._final_frame.scene.loss
        if not find_inverse_link(loss):
            raise InputError(get_no_probability_reason(loss))
        scores = self.scores(points).T
        if scores.ndim != 2:  # a binary model: the negative class has the score 0
            scores = np.stack([0 * scores, scores])
        return compute_class_probabilities(loss, scores).T

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a scene that opens in the window at this classifier."""
        scene = self._final_frame.apply_warm_start(self._final_frame.scene)
        save_scene(parse_path(path), scene, self._view_options)


@expand_keyword_signature
def fit(data: Any, labels: Any = None, **keywords: Unpack[FitKeywords]) -> Fit:
    """Train on points and their labels, a data frame, a table, a scene or a built-in data set.

    The keywords are the command line's options, such as `loss="hinge"`, `l2=0.1` or `label="kind"`.
    """
    return Fit(*build_scene(data, labels, dict(keywords)))
