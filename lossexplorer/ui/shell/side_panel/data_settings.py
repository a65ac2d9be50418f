"""The form for a built-in dataset's size, noise and test set, with its description."""

from typing import override

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from lossexplorer.core.datasets.generators import DATASET_GENERATORS, MAX_LABEL_NOISE
from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.experiment.scene import Scene
from lossexplorer.io.bundled_datasets import find_bundled_dataset
from lossexplorer.ui.shell.side_panel.scene_form import SceneForm
from lossexplorer.ui.state.document import EditTransaction
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import ToggleSpec
from lossexplorer.ui.views.canvas.overlays import BAYES_BOUNDARY_TOGGLE, RESAMPLING_TOGGLE
from lossexplorer.ui.widgets.controls import WrappedLabel
from lossexplorer.ui.widgets.inputs import CheckBox, ComboBox, SpinBox
from lossexplorer.ui.widgets.properties import set_properties

NEW_TEST_SAMPLE = -1.0  # A sentinel among the test fractions: generate an independent test set.
NEW_TEST_SAMPLE_TOOLTIP = "At least 200 new points from the same distribution"


class DataSettingsForm(SceneForm):
    def __init__(self, workspace: Workspace) -> None:
        document = workspace.document
        super().__init__(document)
        async_edits = workspace.async_edits
        self._description_label = WrappedLabel("note")
        self._size_box = SpinBox(
            "The sample size: how many points to generate", 4, MAX_POINTS, is_integer=True
        )
        self._size_box.setObjectName("size")
        self._size_box.value_edited.connect(
            lambda size: async_edits.resample_dataset(size=int(size))
        )
        self._noise_slider = set_properties(
            QSlider(Qt.Orientation.Horizontal), objectName="noise", maximum=100
        )
        self._noise_slider.setToolTip("How widely the points are scattered")
        self._noise_slider.valueChanged.connect(
            lambda percent: async_edits.resample_dataset(
                self._noise_transaction, noise=percent / 100
            )
        )
        self._noise_slider.sliderPressed.connect(self._on_noise_slider_pressed)
        self._noise_slider.sliderReleased.connect(document.end_transaction)
        self._noise_transaction: EditTransaction | None = None
        label_noise_options = [
            (percent / 100, f"{percent}% flipped", "Each label is flipped with this probability")
            for percent in (5, 10, 20, 30, 40, round(100 * MAX_LABEL_NOISE))
        ]
        self._label_noise_combo = ComboBox(
            "Label noise: the probability that a point is mislabeled",
            [(0.0, "no noise", "No label is flipped"), *label_noise_options],
        )
        self._label_noise_combo.setObjectName("label_noise")
        self._label_noise_combo.value_edited.connect(
            lambda rate: async_edits.resample_dataset(label_noise=rate)
        )
        holdout_options = [
            (
                fraction,
                f"hold out {fraction:.0%}",
                "Hold out this fraction of each class as a test set",
            )
            for fraction in (0.2, 0.3, 0.5)
        ]
        test_set_options = [
            (0.0, "none", "Train on every point"),
            *holdout_options,
            (NEW_TEST_SAMPLE, "new sample", NEW_TEST_SAMPLE_TOOLTIP),
        ]
        self._test_set_combo = ComboBox(
            "The test set: hollow points that are never used for training", test_set_options
        )
        self._test_set_combo.setObjectName("test")
        self._test_set_combo.value_edited.connect(
            lambda fraction: async_edits.split_test_set(
                max(fraction, 0.0), fraction == NEW_TEST_SAMPLE
            )
        )
        self.form_layout.addRow(self._description_label)
        self.add_row("Size", self._size_box)
        self.add_row("Noise", self._noise_slider)
        self.add_row("Labels", self._label_noise_combo)
        self.add_row("Test set", self._test_set_combo)
        self._workspace = workspace
        self._bayes_checkbox = _create_toggle_checkbox(BAYES_BOUNDARY_TOGGLE, workspace)
        self.form_layout.addRow(self._bayes_checkbox)
        self.form_layout.addRow(_create_toggle_checkbox(RESAMPLING_TOGGLE, workspace))
        workspace.view_state.changed.connect(self._update_bayes_visibility)

    def _update_bayes_visibility(self) -> None:
        self.form_layout.setRowVisible(
            self._bayes_checkbox, is_bayes_toggle_visible(self._workspace)
        )

    @override
    def update_from_scene(self, scene: Scene) -> None:
        dataset_spec = scene.dataset_spec
        self._test_set_combo.set_disabled_reason(
            NEW_TEST_SAMPLE,
            None if dataset_spec else "Only a generated data set can be sampled again",
        )
        self._test_set_combo.set_option_visible(
            NEW_TEST_SAMPLE, is_visible=dataset_spec is not None
        )
        self._update_bayes_visibility()
        self._test_set_combo.setPlaceholderText(f"hold out {scene.test_fraction:.0%}")
        self._test_set_combo.set_value(
            scene.test_fraction or (0.0 if scene.test_data is None else NEW_TEST_SAMPLE)
        )
        for control in (self._size_box, self._noise_slider, self._label_noise_combo):
            self.form_layout.setRowVisible(control, dataset_spec is not None)
        is_empty_dataset = dataset_spec is not None and dataset_spec.name == "empty"
        prefix = "Before your edits: " if scene.is_edited and not is_empty_dataset else ""
        if dataset_spec is None:
            dataset = find_bundled_dataset(str(scene.source))
            self._description_label.setText(
                f"{prefix}{dataset.description} {dataset.attribution}"
                if dataset
                else "Size and noise can be set only for a generated data set."
            )
            return
        self._description_label.setText(prefix + DATASET_GENERATORS[dataset_spec.name].description)
        self._size_box.set_value(dataset_spec.size)
        self._label_noise_combo.setPlaceholderText(f"{100 * dataset_spec.label_noise:.3g}% flipped")
        self._label_noise_combo.set_value(float(dataset_spec.label_noise))
        # During a drag, resampling a large dataset lags behind the slider's value.
        if not self._noise_slider.isSliderDown():
            with QSignalBlocker(self._noise_slider):
                self._noise_slider.setValue(round(100 * dataset_spec.noise))

    def _on_noise_slider_pressed(self) -> None:
        self._noise_transaction = EditTransaction(self.document, "change of noise")


def is_bayes_toggle_visible(workspace: Workspace) -> bool:
    """Return whether the data is generated, or the option is on and can still be turned off."""
    is_generated = workspace.document.scene.dataset_spec is not None
    return is_generated or workspace.options.shows_bayes_boundary


def _create_toggle_checkbox(toggle: ToggleSpec, workspace: Workspace) -> CheckBox:
    checkbox = CheckBox(toggle.menu_text, toggle.tooltip)

    def update_checkbox() -> None:
        checkbox.setChecked(toggle.is_checked(workspace.options))

    checkbox.value_edited.connect(lambda _: toggle.toggle_option(workspace))
    workspace.view_state.changed.connect(update_checkbox)
    update_checkbox()
    return checkbox
