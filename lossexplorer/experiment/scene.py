"""The complete state of an experiment, as one immutable value."""

from copy import replace
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.distributions import DataDistribution
from lossexplorer.core.datasets.generators import (
    DATASET_GENERATORS,
    get_distribution,
    validate_sampling_parameters,
)
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.core.features.base import FeatureMap, FeatureMapInputs
from lossexplorer.core.features.feature_map import FEATURE_MAPS, LinearFeatureMap
from lossexplorer.core.losses import MarginLoss, find_loss
from lossexplorer.core.models.base import Model
from lossexplorer.core.models.linear import LINEAR_MODEL
from lossexplorer.core.models.network import NeuralNetwork
from lossexplorer.core.optimizers.update_rules import UpdateRuleState
from lossexplorer.experiment.algorithm import Algorithm, resolve_algorithm
from lossexplorer.experiment.model_spec import ModelSpec
from lossexplorer.experiment.scaler import StandardScaler
from lossexplorer.experiment.settings import (
    MAX_SETTING_VALUE,
    Settings,
    get_unsupported_loss_reason,
    get_unsupported_optimizer_reason,
)

MAX_TEST_FRACTION = 0.9
_MIN_GENERATED_TEST_SAMPLES = 200
_TEST_SEED_OFFSET = 1_000_000


@dataclass(frozen=True)
class DatasetSpec:
    """The parameters for sampling from a built-in data set."""

    name: str
    size: int
    noise: float
    seed: int = 0
    label_noise: float = 0.0  # the probability that a sample's label is replaced

    def __post_init__(self) -> None:
        if self.name not in DATASET_GENERATORS:
            raise make_unknown_name_error("data set", self.name, DATASET_GENERATORS)
        validate_sampling_parameters(self.size, self.noise, self.seed, self.label_noise)

    @classmethod
    def from_name(cls, name: str) -> DatasetSpec:
        return cls(
            name,
            DATASET_GENERATORS[name].default_sample_count,
            DATASET_GENERATORS[name].default_noise,
        )

    def generate_data(self) -> LabeledDataset:
        noiseless_data = DATASET_GENERATORS[self.name].generate_dataset(
            self.size, self.noise, self.seed
        )
        return noiseless_data.with_label_noise(self.label_noise, self.seed)

    def generate_test_data(self) -> LabeledDataset:
        size = max(self.size, _MIN_GENERATED_TEST_SAMPLES)
        return replace(self, size=size, seed=self.seed + _TEST_SEED_OFFSET).generate_data()


class OptimizerCheckpoint(NamedTuple):
    """The optimizer state that a network needs to resume training exactly."""

    theta: Array
    settings: Settings
    step: int
    method_state: UpdateRuleState | None


class DatasetId:
    """An identity token for a choice of data set. Editing, resampling and clearing preserve it."""


class DocumentId:
    """An identity token for a document. Edits keep it; resampling or clearing replaces it."""


@dataclass(frozen=True, eq=False)
class Scene:
    data: LabeledDataset  # the training set
    source: DatasetSpec | str = ""  # a built-in data set, or the name of a file
    scaler: StandardScaler = field(default_factory=StandardScaler)
    is_standardized: bool = False
    settings: Settings = field(default_factory=Settings)
    test_data: LabeledDataset | None = None
    test_fraction: float = 0.0  # the fraction held out; if 0, any test data was generated
    initial_theta: Array | None = None  # in training units; None selects the seeded default
    warm_start_theta: Array | None = None  # the θ to resume from, overriding initial_theta
    checkpoint: OptimizerCheckpoint | None = None
    is_edited: bool = False  # the user changed the samples, so they cannot be regenerated
    dataset_id: DatasetId = field(default_factory=DatasetId)
    document_id: DocumentId = field(default_factory=DocumentId)

    @cached_property
    def loss(self) -> MarginLoss:
        settings = self.settings
        class_count = int(np.count_nonzero(self.data.class_counts))
        return find_loss(settings.loss, settings.gamma, settings.smoothing, max(class_count, 2))

    @cached_property
    def algorithm(self) -> Algorithm:
        return resolve_algorithm(self.settings)

    @property
    def resumable_checkpoint(self) -> OptimizerCheckpoint | None:
        """The checkpoint, if it matches `warm_start_theta` and all settings except `steps`."""
        checkpoint = self.checkpoint
        if checkpoint is None or checkpoint.theta is not self.warm_start_theta:
            return None
        settings = replace(checkpoint.settings, steps=self.settings.steps)
        return checkpoint if settings == self.settings else None

    @property
    def points(self) -> Array:
        return self.data.points

    @cached_property
    def is_trainable(self) -> bool:
        return int(np.count_nonzero(self.data.class_counts)) >= 2

    @property
    def dataset_spec(self) -> DatasetSpec | None:
        """The parameters for generating more samples, if the data is from a built-in data set."""
        source = self.source
        return source if isinstance(source, DatasetSpec) and source.name != "empty" else None

    @property
    def distribution(self) -> DataDistribution | None:
        """The distribution that the samples were drawn from, if it is known."""
        spec = self.dataset_spec
        if spec is None or self.is_edited:
            return None
        return get_distribution(spec.name, spec.noise, spec.label_noise)

    @cached_property
    def model(self) -> ModelSpec:
        classes = self.data.class_counts.nonzero()[0].tolist()
        if not self.is_trainable:  # pad to two classes
            classes = sorted([*classes, *(label for label in (0, 1) if label not in classes)][:2])
        score_count = len(classes) if len(classes) > 2 or self.loss.strategy.is_joint else 1
        settings = self.settings
        feature_map = self._build_feature_map()
        score_model: Model = LINEAR_MODEL
        if feature_map.feeds_hidden_layers:
            score_model = NeuralNetwork(settings.layer_sizes, settings.activation, score_count)
        return ModelSpec(feature_map, tuple(classes), score_count, score_model)

    def compute_class_weights(self) -> Array:
        class_weight = self.settings.class_weight
        counts = self.data.class_counts
        if class_weight == "balanced":
            return np.asarray(len(self.data) / np.maximum(np.count_nonzero(counts) * counts, 1))
        return np.array([*(class_weight or ()), *[1.0] * len(counts)][: len(counts)], float)

    def compute_model_class_weights(self) -> Array:
        """Return the weights of `model.classes`, in that order."""
        return self.compute_class_weights()[list(self.model.classes)]

    @property
    def has_unequal_class_weights(self) -> bool:
        return bool(np.ptp(self.compute_model_class_weights()) > 0)

    def with_fields(self, **fields: Any) -> Scene:
        """Return a copy with `fields` replaced.

        If the model or scaler changes, each θ that is not in `fields` is converted so that its
        decision boundary moves as little as possible.
        """
        scene = replace(self, **fields)
        class_names = scene.data.class_names
        if scene.test_data and len(scene.test_data.class_names) < len(class_names):
            # A class was added to the training set.
            scene = replace(scene, test_data=replace(scene.test_data, class_names=class_names))
        has_bias_changed = scene.settings.bias != self.settings.bias
        if has_bias_changed and self.is_standardized:
            scene = replace(
                scene,
                scaler=StandardScaler.from_points(
                    scene.points, standardize=True, with_mean=scene.settings.bias
                ),
            )
        if scene.model == self.model and scene.scaler == self.scaler and not has_bias_changed:
            return scene
        initial_theta, warm_start_theta = (
            fields[name] if name in fields else scene._transfer_theta(getattr(self, name), self)
            for name in ("initial_theta", "warm_start_theta")
        )
        return replace(scene, initial_theta=initial_theta, warm_start_theta=warm_start_theta)

    def with_settings(self, **changes: Any) -> Scene:
        return self.with_fields(settings=replace(self.settings, **changes))

    def with_compatible_settings(self, **changes: Any) -> Scene:
        """Apply `changes` like `with_settings`, replacing an unsupported optimizer with `auto`.

        If a network does not support the requested loss, an existing network keeps its current
        loss, and a new one uses the log loss.
        """
        settings = self.settings
        map_type = FEATURE_MAPS.get(changes.get("features", settings.features))
        has_hidden_layers = map_type is not None and map_type.feeds_hidden_layers
        loss = find_loss(changes.get("loss", settings.loss))
        if get_unsupported_loss_reason(loss, has_hidden_layers):
            had_hidden_layers = FEATURE_MAPS[settings.features].feeds_hidden_layers
            changes["loss"] = settings.loss if had_hidden_layers else "log"
            loss = find_loss(changes["loss"])
        optimizer = changes.get("optimizer", settings.optimizer)
        if get_unsupported_optimizer_reason(optimizer, loss, has_hidden_layers):
            changes["optimizer"] = "auto"
        return self.with_settings(**changes)

    def with_initial_hyperplane(self, hyperplane: tuple[float, ...]) -> Scene:
        """Return a copy that starts from `hyperplane`, (w₁, w₂, b) in original units."""
        if len(hyperplane) != 3 or not all(abs(value) <= MAX_SETTING_VALUE for value in hyperplane):
            raise InputError("--start takes three numbers up to 1e12 in size, such as 1,-2,0.5.")
        if hyperplane[2] and not self.settings.bias:
            raise InputError(
                f"With --no-bias, the last number of --start must be 0, got {hyperplane[2]:g}."
            )
        linear_spec = ModelSpec(LinearFeatureMap(), self.model.classes[:2], 1)
        initial_theta = self.model.transfer_weights(
            self.scaler.transform_hyperplane(np.array(hyperplane)), linear_spec
        )
        if initial_theta is None or len(self.model.classes) > 2:
            raise InputError("--start needs two classes, and linear, quadratic or cubic features.")
        return replace(self, initial_theta=initial_theta, warm_start_theta=None)

    def with_generated_data(self, spec: DatasetSpec) -> Scene:
        return Scene(
            spec.generate_data(), spec, settings=self._get_settings_for_new_data()
        )._with_test_split_like(self)

    def with_table(self, data: LabeledDataset, name: str, standardize: bool = True) -> Scene:
        scaler = StandardScaler.from_points(
            data.points, standardize=standardize, with_mean=self.settings.bias
        )
        return Scene(
            data, name, scaler, standardize, self._get_settings_for_new_data()
        )._with_test_split_like(self)

    def with_resampled_data(self, spec: DatasetSpec) -> Scene:
        """Return a copy with data generated from `spec`, and the same decision boundary."""
        scene = self.with_fields(
            data=spec.generate_data(),
            source=spec,
            test_data=None,
            test_fraction=0.0,
            is_edited=False,
            document_id=DocumentId(),
        )
        return scene._with_test_split_like(self)

    def with_test_split(self, fraction: float = 0.0, *, generate_new: bool = False) -> Scene:
        """Hold out `fraction` of each class, or else generate test data if `generate_new` is set.

        With neither, the scene has no test data.
        """
        if not 0 <= fraction <= MAX_TEST_FRACTION:
            raise InputError(f"test_share must be from 0 to {MAX_TEST_FRACTION}, got {fraction}.")
        data = self.data
        if self.test_data and self.test_fraction:
            data = data.with_dataset_appended(self.test_data)
        test_data = None
        if generate_new and self.dataset_spec:
            test_data = self.dataset_spec.generate_test_data()
        if fraction:
            data, test_data = data.split_train_test(fraction, self.settings.seed)
        scaler = self.scaler
        if not isinstance(self.source, DatasetSpec):
            scaler = StandardScaler.from_points(
                data.points, standardize=self.is_standardized, with_mean=self.settings.bias
            )
        return self.with_fields(
            data=data, test_data=test_data, test_fraction=fraction, scaler=scaler
        )

    def _with_test_split_like(self, other: Scene) -> Scene:
        if other.test_data is None:
            return self
        return self.with_test_split(other.test_fraction, generate_new=not other.test_fraction)

    def _get_settings_for_new_data(self) -> Settings:
        has_per_class_weights = isinstance(self.settings.class_weight, tuple)
        return replace(self.settings, class_weight=None) if has_per_class_weights else self.settings

    def _build_feature_map(self) -> FeatureMap:
        inputs = FeatureMapInputs(
            points=self.points,
            labels=self.data.labels,
            scaler=self.scaler,
            has_bias=self.settings.bias,
            is_boosting=self.algorithm.is_boosting,
        )
        return FEATURE_MAPS[self.settings.features].from_data(inputs)

    def _transfer_theta(self, theta: Array | None, source_scene: Scene) -> Array | None:
        """Convert `theta` from `source_scene` to this scene's model and units, if possible."""
        theta = self.model.transfer_weights(theta, source_scene.model)
        has_same_units = (
            self.scaler == source_scene.scaler and self.settings.bias == source_scene.settings.bias
        )
        if theta is None or has_same_units:
            return theta
        if not self.model.feature_map.is_identity:
            return None
        hyperplanes = [
            source_scene.scaler.inverse_transform_hyperplane(row) for row in theta.reshape(-1, 3)
        ]
        return np.ravel(
            [
                self.scaler.transform_hyperplane(hyperplane * (1, 1, self.settings.bias))
                for hyperplane in hyperplanes
            ]
        )


def create_default_scene(name: str = "overlap") -> Scene:
    spec = DatasetSpec.from_name(name)
    return Scene(spec.generate_data(), spec)
