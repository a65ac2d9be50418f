"""An immutable data set of labeled 2D points."""

from copy import replace
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

import numpy as np

from lossexplorer.core.arrays import Array, BoolArray, IntArray, make_read_only

MAX_POINTS = 1_000_000
MAX_CLASSES = 10
# Squares and cubes of coordinates must stay far from overflow.
MAX_COORDINATE = 1e30


@dataclass(frozen=True, eq=False)
class LabeledDataset:
    """Points in their original units. With two classes, label 0 is y = −1 and 1 is y = +1."""

    points: Array  # shape (n_samples, 2)
    labels: IntArray  # int8 indices into `class_names`, shape (n_samples,)
    class_names: tuple[str, ...] = ("−1", "+1")
    feature_names: tuple[str, str] = ("x₁", "x₂")
    skipped_row_count: int = 0  # input rows skipped because of a missing value
    # The name of the input column that held the labels, if any.
    label_column_name: str = ""
    import_notes: tuple[str, ...] = ()  # describe the conversions applied during import
    label_noise_mask: BoolArray | None = None  # True where label noise changed the label

    def __post_init__(self) -> None:
        make_read_only(self.points)
        make_read_only(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def class_counts(self) -> IntArray:
        """The number of samples in each class, shape (n_classes,)."""
        return np.array(
            [np.count_nonzero(self.labels == label) for label in range(len(self.class_names))]
        )

    def with_points_added(self, points: Array, label: int) -> LabeledDataset:
        points = points[: MAX_POINTS - len(self)]
        return replace(
            self,
            points=np.concatenate([self.points, points]),
            labels=np.concatenate([self.labels, np.full(len(points), label, np.int8)]),
            label_noise_mask=self._extend_label_noise_mask(np.zeros(len(points), bool)),
        )

    def with_dataset_appended(self, other: LabeledDataset) -> LabeledDataset:
        points = np.concatenate([self.points, other.points])[:MAX_POINTS]
        labels = np.append(self.labels, other.labels)[:MAX_POINTS]
        noise_mask = (
            np.zeros(len(other), bool) if other.label_noise_mask is None else other.label_noise_mask
        )
        return replace(
            self,
            points=points,
            labels=labels,
            label_noise_mask=self._extend_label_noise_mask(noise_mask),
        )

    def split_train_test(
        self, test_fraction: float, seed: int
    ) -> tuple[LabeledDataset, LabeledDataset]:
        """Return a stratified (train, test) split with at least one training sample per class."""
        test_mask = np.zeros(len(self), bool)
        rng = np.random.default_rng(seed)
        for label, class_size in enumerate(self.class_counts.tolist()):
            class_indices = rng.permutation(np.flatnonzero(self.labels == label))
            test_mask[
                class_indices[: min(int(test_fraction * class_size + 0.5), class_size - 1)]
            ] = True
        return self.without_points(test_mask), self.without_points(~test_mask)

    def with_new_class(self) -> LabeledDataset:
        """Add a class. The names −1 and +1 apply only to two classes, so they become A and B."""
        names = ("A", "B") if self.class_names == LabeledDataset.class_names else self.class_names
        unused_letters = [
            letter for letter in ascii_uppercase if letter not in map(str.upper, names)
        ]
        return replace(self, class_names=(*names, unused_letters[0]))

    def with_point_moved(self, index: int, point: Array) -> LabeledDataset:
        points = self.points.copy()
        points[index] = point
        return replace(self, points=points)

    def without_points(self, removal_mask: BoolArray) -> LabeledDataset:
        return self.select_subset(np.flatnonzero(~removal_mask))

    def select_subset(self, indices: IntArray) -> LabeledDataset:
        noise_mask = None if self.label_noise_mask is None else self.label_noise_mask[indices]
        points = self.points.take(indices, axis=0)
        return replace(
            self, points=points, labels=self.labels[indices], label_noise_mask=noise_mask
        )

    def with_labels_flipped(self, flip_mask: BoolArray) -> LabeledDataset:
        """Assign the next class, cyclically, to each sample in `flip_mask`."""
        labels = ((self.labels + flip_mask) % len(self.class_names)).astype(np.int8)
        noise_mask = None if self.label_noise_mask is None else self.label_noise_mask & ~flip_mask
        return replace(self, labels=labels, label_noise_mask=noise_mask)

    def with_label_noise(self, rate: float, seed: int) -> LabeledDataset:
        """Change each label to another class with probability `rate`.

        For a fixed `seed`, a higher `rate` flips a superset of the labels.
        """
        if not rate:
            return self
        rng = np.random.default_rng([seed, 1])
        class_count = len(self.class_names)
        flip_mask = rng.random(len(self)) < rate
        labels = (self.labels + flip_mask * rng.integers(1, class_count, len(self))) % class_count
        return replace(self, labels=labels.astype(np.int8), label_noise_mask=flip_mask)

    def _extend_label_noise_mask(self, appended_mask: BoolArray) -> BoolArray | None:
        if self.label_noise_mask is None:
            return None
        return np.append(self.label_noise_mask, appended_mask)[:MAX_POINTS]
