"""Forms with one control for each setting, generated from its `SettingSpec`."""

from functools import partial
from typing import Any, override

from PySide6.QtWidgets import QLineEdit, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.core.optimizers import OPTIMIZERS
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.settings import (
    SETTING_SPECS,
    SettingSpec,
    get_unsupported_optimizer_reason,
    parse_class_weights,
)
from lossexplorer.text.readouts import format_svm_c
from lossexplorer.ui.shell.side_panel.layer_sizes import LayerSizesInput
from lossexplorer.ui.shell.side_panel.scene_form import SceneForm
from lossexplorer.ui.state.document import Document
from lossexplorer.ui.widgets.controls import WrappedLabel, format_tooltip, make_label
from lossexplorer.ui.widgets.inputs import CheckBox, ComboBox, SpinBox
from lossexplorer.ui.widgets.properties import set_properties

NO_REGULARIZATION_MESSAGE = (
    "Regularization does not apply to this loss: shrinking w and b together changes no prediction."
)
SVM_C_TOOLTIP = (
    "The same L2 regularization in the SVM’s notation, ½‖w‖² + C·Σ L(m). Without class weights, "
    "C = 1 / (n·λ₂) for n training points. A larger C means weaker regularization."
)


def _create_control(setting: SettingSpec) -> ComboBox | SpinBox | CheckBox | LayerSizesInput:
    if setting is SETTING_SPECS["hidden"]:
        return LayerSizesInput(setting.help)
    if setting.get_choices:
        return ComboBox(
            setting.help,
            [(name, name, description) for name, description in setting.get_choices().items()],
        )
    if setting.bounds is None:
        return CheckBox("on", setting.help)
    spin_box = SpinBox(
        setting.help, *setting.bounds, setting.value_type is int, bool(setting.increment)
    )
    spin_box.setSingleStep(setting.increment or 1)
    return spin_box


class SettingsSectionForm(SceneForm):
    """The controls for the settings whose `SettingSpec.section` equals `section`."""

    def __init__(self, document: Document, section: str) -> None:
        super().__init__(document)
        self._controls = {
            name: _create_control(setting)
            for name, setting in SETTING_SPECS.items()
            if setting.section == section and name != "class_weight"
        }
        for name, control in self._controls.items():
            control.value_edited.connect(partial(self._on_setting_edited, name))
            self.add_row(SETTING_SPECS[name].label, set_properties(control, objectName=name))

    def get_control(self, name: str) -> QWidget:
        return self._controls[name]

    def _on_setting_edited(self, name: str, value: object) -> None:
        label = SETTING_SPECS[name].label
        title = label if name in ("l1", "l2") else label.lower()
        value = SETTING_SPECS[name].value_type(value)
        self.document.update_settings(f"change of {title}", **{name: value})

    @override
    def update_from_scene(self, scene: Scene) -> None:
        disabled_penalties = {"l2": 0.0, "l1": 0.0} if scene.loss.is_scale_invariant else {}
        effective_values = {
            "rate": scene.algorithm.learning_rate,
            "batch": scene.algorithm.batch_size or len(scene.data),
            **disabled_penalties,
        }
        for name, control in self._controls.items():
            value: Any = effective_values.get(name, getattr(scene.settings, name))
            if isinstance(control, CheckBox):
                control.setChecked(bool(value))
            else:
                control.set_value(value)
            control.setEnabled(name not in disabled_penalties)
            self.form_layout.setRowVisible(
                control, not SETTING_SPECS[name].get_unused_reason(scene.settings)
            )


class TrainingSettingsForm(SettingsSectionForm):
    def __init__(self, document: Document) -> None:
        super().__init__(document, "training")
        class_weight_spec = SETTING_SPECS["class_weight"]
        self._class_weights_edit = set_properties(
            QLineEdit(placeholderText="equal"),
            objectName="classWeights",
            toolTip=format_tooltip(class_weight_spec.help),
        )
        self._class_weights_edit.editingFinished.connect(self._on_class_weights_edited)
        self._class_weights_edit.returnPressed.connect(self._class_weights_edit.clearFocus)
        self._class_weights_error_label = WrappedLabel("problem")
        self._disabled_reasons_label = WrappedLabel("note")
        self._svm_c_label = set_properties(
            make_label(object_name="svmC"), toolTip=format_tooltip(SVM_C_TOOLTIP)
        )
        l2_index = list(self._controls).index("l2")
        self.form_layout.insertRow(l2_index + 1, "SVM", self._svm_c_label)
        self.add_row(class_weight_spec.label, self._class_weights_edit)
        self.form_layout.addRow(self._class_weights_error_label)
        self.form_layout.addRow(self._disabled_reasons_label)

    def _on_class_weights_edited(self) -> None:
        try:
            weights = parse_class_weights(
                self._class_weights_edit.text(), self.document.scene.data.class_names
            )
            self.document.update_settings("change of class weights", class_weight=weights)
        except InputError as error:
            self._class_weights_error_label.setText(str(error))
            self.form_layout.setRowVisible(self._class_weights_error_label, True)
        else:
            self.update_from_scene(self.document.scene)

    @override
    def update_from_scene(self, scene: Scene) -> None:
        super().update_from_scene(scene)
        reasons = [NO_REGULARIZATION_MESSAGE] if scene.loss.is_scale_invariant else []
        svm_c_text = "" if scene.loss.is_scale_invariant else format_svm_c(scene)
        self._svm_c_label.setText(svm_c_text)
        self.form_layout.setRowVisible(self._svm_c_label, bool(svm_c_text))
        optimizer_combo = self._controls["optimizer"]
        assert isinstance(optimizer_combo, ComboBox)
        is_network = scene.settings.is_network
        for name in OPTIMIZERS:
            reason = get_unsupported_optimizer_reason(name, scene.loss, is_network)
            optimizer_combo.set_disabled_reason(name, reason)
            if reason:
                reasons.append(reason)
        weights = scene.settings.class_weight or ""
        weights_text = ", ".join(f"{weight:g}" for weight in scene.compute_class_weights())
        self._class_weights_edit.setText(weights if isinstance(weights, str) else weights_text)
        self.form_layout.setRowVisible(self._class_weights_error_label, False)
        self._disabled_reasons_label.setText("\n".join(reasons))
        self.form_layout.setRowVisible(self._disabled_reasons_label, bool(reasons))
