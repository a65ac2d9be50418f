"""Export of figures and animations to files and the clipboard."""

from copy import replace
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QMessageBox

from lossexplorer.core.errors import InputError
from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import open_builtin_dataset
from lossexplorer.ui.export.export_dialog import ExportDialog
from lossexplorer.ui.export.figure import FIGURE_TITLES
from lossexplorer.ui.shell.headless_render import render_to_file
from lossexplorer.ui.views.canvas.symbol_legend import ROW_HEIGHT_PX
from lossexplorer.ui.widgets.progress import ProgressDialog
from tests.support.dialogs import SVG_NAMESPACE, click_dialog_button, submit_save_dialog, wait_until


def read_svg_texts(path):
    return [
        element.text.strip() for element in ElementTree.parse(path).iter(SVG_NAMESPACE + "text")
    ]


def start_animation_export(user, path, view="all"):
    user.window.export_commands.export_animation()
    export_dialog = user.window.findChild(ExportDialog)
    export_dialog.view_combo.set_value(view)
    click_dialog_button(export_dialog, "Save GIF…")
    submit_save_dialog(user.window, path)
    return user.window.findChild(ProgressDialog)


@pytest.mark.parametrize("view", FIGURE_TITLES)
def test_svg_has_vectors_and_text_without_mouse_hints(qapp, make_scene, tmp_path, view):
    network_settings = (
        {"features": "network", "hidden": "3", "steps": 5} if view == "network" else {}
    )
    path = tmp_path / "a.svg"
    render_to_file(make_scene(loss="log", **network_settings), ViewOptions(), view, path)
    images = {
        tuple(element.attrib.values())[-1]
        for element in ElementTree.parse(path).iter(SVG_NAMESPACE + "image")
    }
    assert len(images) == {"landscape": 2, "network": 2 + 3 + 1}.get(view, 0)
    assert len(read_svg_texts(path)) > (4 if network_settings else 8)
    assert not any(
        word in " ".join(read_svg_texts(path)) for word in ("Click", "Hover", "Computing")
    )
    assert not qapp.topLevelWidgets()


@pytest.mark.parametrize("view", FIGURE_TITLES)
def test_every_view_renders_empty_dataset(qapp, make_scene, tmp_path, view):
    path = tmp_path / "a.pdf"
    render_to_file(make_scene("empty"), ViewOptions(), view, path)
    assert path.read_bytes().startswith(b"%PDF")
    assert b"/Subtype /Image" not in path.read_bytes()


def test_losses_figure_labels_all_classic_curves(qapp, make_scene, tmp_path):
    render_to_file(make_scene(), ViewOptions(), "losses", tmp_path / "a.svg")
    assert {loss.title for loss in CLASSIC_LOSSES.values()} <= set(
        read_svg_texts(tmp_path / "a.svg")
    )


def test_svg_escapes_class_and_feature_names(qapp, make_scene, tmp_path):
    scene = make_scene()
    data = replace(scene.data, class_names=("=1+1", "\x01&"), feature_names=("<b>x", 'a"b'))
    render_to_file(
        replace(scene, data=data), ViewOptions(active_tab="metrics"), "all", tmp_path / "a.svg"
    )
    assert {"=1+1", "<b>x", 'a"b'} <= set(read_svg_texts(tmp_path / "a.svg"))


@pytest.mark.parametrize("name", ["penguins", "tumours"])
def test_metrics_figure_does_not_elide_bundled_class_names(qapp, tmp_path, name):
    scene = open_builtin_dataset(name, create_default_scene())
    render_to_file(scene, ViewOptions(), "metrics", tmp_path / "a.svg")
    assert set(scene.data.class_names) <= set(read_svg_texts(tmp_path / "a.svg"))


@pytest.mark.parametrize(("name", "is_summed"), [("overlap", False), ("three", True)])
def test_comparison_labels_one_vs_rest_sums(qapp, tmp_path, name, is_summed):
    render_to_file(
        create_default_scene(name).with_settings(optimizer="exact"),
        ViewOptions(),
        "compare",
        tmp_path / "a.svg",
    )
    assert (
        any("against the rest" in text for text in read_svg_texts(tmp_path / "a.svg")) == is_summed
    )


def test_empty_class_does_not_make_comparison_one_vs_rest(qapp, make_scene, tmp_path):
    scene = make_scene()
    render_to_file(
        scene.with_fields(data=scene.data.with_new_class()),
        ViewOptions(),
        "compare",
        tmp_path / "a.svg",
    )
    assert "its mean loss, measured by" in read_svg_texts(tmp_path / "a.svg")


@pytest.mark.parametrize("view", ["data", "margins", "compare", "probability", "metrics"])
def test_skipping_history_renders_identical_figure(qapp, make_scene, tmp_path, monkeypatch, view):
    scene = make_scene(optimizer="sgd", steps=40)
    render_to_file(scene, ViewOptions(), view, tmp_path / "skipped.svg")
    monkeypatch.setattr("lossexplorer.ui.shell.headless_render.VIEWS_WITH_HISTORY", FIGURE_TITLES)
    render_to_file(scene, ViewOptions(), view, tmp_path / "stepped.svg")
    assert (tmp_path / "skipped.svg").read_bytes() == (tmp_path / "stepped.svg").read_bytes()


def test_paused_scene_renders_at_step_zero(qapp, make_scene, tmp_path):
    render_to_file(make_scene(), ViewOptions(is_playing=False), "all", tmp_path / "a.svg")
    assert any(text.startswith("Step 0.") for text in read_svg_texts(tmp_path / "a.svg"))


@pytest.mark.parametrize(
    ("view", "name", "expected_message"), [("all", "a.jpg", ".svg"), ("x", "a.png", "data")]
)
def test_invalid_suffix_or_view_error_lists_valid_values(
    make_scene, tmp_path, view, name, expected_message
):
    with pytest.raises(InputError, match=expected_message):
        render_to_file(make_scene(), ViewOptions(), view, tmp_path / name)


def test_animation_frames_change_on_white_background(qapp, make_scene, tmp_path):
    render_to_file(make_scene(), ViewOptions(), "data", tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        first_frame = np.array(gif.convert("RGB"))
        gif.seek(gif.n_frames - 1)
        assert gif.n_frames > 20
        assert (first_frame != np.array(gif.convert("RGB"))).any(axis=2).mean() > 0.2
        assert first_frame[0, 0].tolist() == [255, 255, 255]


def test_dialog_saves_current_frame_without_hover(user, qtbot, tmp_path):
    user.playback.seek(7)
    export_commands = user.window.export_commands
    for name, hovered_index in (("a", None), ("b", 3)):
        user.workspace.view_state.set_hovered_index(hovered_index)
        export_commands.export_figure()
        click_dialog_button(user.window.findChildren(ExportDialog)[-1], "Save SVG…")
        submit_save_dialog(user.window, tmp_path / name)
        qtbot.waitUntil((tmp_path / f"{name}.svg").exists)
    assert any(text.startswith("Step 7.") for text in read_svg_texts(tmp_path / "a.svg"))
    assert read_svg_texts(tmp_path / "a.svg") == read_svg_texts(tmp_path / "b.svg")


def test_copy_commands_set_clipboard_and_show_notice(user):
    export_commands = user.window.export_commands
    QApplication.clipboard().clear()
    export_commands.copy_figure()
    wait_until(lambda: not QApplication.clipboard().image().isNull())
    assert QApplication.clipboard().image().width() > 2000
    export_commands.copy_python_script()
    assert "import numpy" in QApplication.clipboard().text()
    notices = [
        label.text() for label in user.window.findChildren(QLabel, "notice") if label.isVisible()
    ]
    assert notices == ["Python script copied"]
    QApplication.clipboard().clear()


def test_failed_export_shows_error(user, qtbot, tmp_path):
    user.window.export_commands.export_points()
    user.window.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "gone" / "a.csv"))
    qtbot.waitUntil(lambda: user.window.findChild(QMessageBox) is not None)
    assert "could not be saved" in user.window.findChild(QMessageBox).text()


def test_window_animation_ignores_concurrent_edits(open_app, qtbot, tmp_path):
    user = open_app(optimizer="gd", steps=24)
    start_animation_export(user, tmp_path / "a.gif", "window")
    user.click((3.5, -3.5))
    qtbot.waitUntil((tmp_path / "a.gif").exists, timeout=30_000)
    render_to_file(
        user.workspace.document.undo_stack[0].scene, ViewOptions(), "window", tmp_path / "b.gif"
    )
    with Image.open(tmp_path / "a.gif") as gif, Image.open(tmp_path / "b.gif") as expected_gif:
        # The layout is complete in the first frame of both animations.
        assert np.array_equal(gif.convert("RGB"), expected_gif.convert("RGB"))
        for animation in (gif, expected_gif):
            animation.seek(animation.n_frames - 1)
        assert gif.size == (1280, 720)
        assert np.array_equal(gif.convert("RGB"), expected_gif.convert("RGB"))


@pytest.mark.parametrize("should_close", [False, True])
def test_cancel_or_close_leaves_no_animation_file(user, qtbot, tmp_path, should_close):
    dialog = start_animation_export(user, tmp_path / "a.gif", "window")
    qtbot.waitUntil(lambda: dialog.progress_bar.value() > 0)
    if should_close:
        user.window.force_close()
    else:
        click_dialog_button(dialog, "Cancel")
    qtbot.waitUntil(lambda: not user.window.findChild(ProgressDialog))
    assert not list(tmp_path.iterdir())


def test_label_column_name_appears_on_canvas_and_once_in_figure(open_app, make_scene, tmp_path):
    scene = make_scene()
    header_colors = []
    named_scene = replace(scene, data=replace(scene.data, label_column_name="<b>kind"))
    render_to_file(named_scene, ViewOptions(), "data", tmp_path / "a.svg")
    assert read_svg_texts(tmp_path / "a.svg").count("Label column: <b>kind") == 1
    for displayed_scene in (scene, named_scene):
        user = open_app(scene=displayed_scene)
        left, _, _, top = user.get_view_range()
        x, y = user.map_to_pixel("data", left, top).toPoint().toTuple()
        rows_below_legend = user.capture_view().pixels[ROW_HEIGHT_PX + 1 : y - 1]
        header_colors.append(np.unique(rows_below_legend[:, x + 20 : x + 100].sum(axis=2)))
    assert len(header_colors[0]) == 1 < len(header_colors[1])


@pytest.mark.parametrize("view", ["all", "window"])
def test_animation_ignores_concurrent_theme_change(open_app, qtbot, tmp_path, view):
    user = open_app(optimizer="gd", steps=24)
    dialog = start_animation_export(user, tmp_path / "a.gif", view)
    qtbot.waitUntil(lambda: dialog.progress_bar.value() > 0)
    user.window.window_actions.themes["dark"].trigger()
    assert not (tmp_path / "a.gif").exists()
    qtbot.waitUntil((tmp_path / "a.gif").exists, timeout=30_000)
    user.window.window_actions.themes["system"].trigger()
    render_to_file(user.scene, ViewOptions(), view, tmp_path / "b.gif")
    with Image.open(tmp_path / "a.gif") as gif, Image.open(tmp_path / "b.gif") as expected_gif:
        for animation in (gif, expected_gif):
            animation.seek(animation.n_frames - 1)
        difference = np.array(gif.convert("RGB"), int) - np.array(expected_gif.convert("RGB"))
    assert np.count_nonzero(np.abs(difference) > 40) == 0


@pytest.mark.parametrize("view", FIGURE_TITLES)
def test_pdf_has_vectors_and_text(qapp, make_scene, tmp_path, view):
    path = tmp_path / "a.pdf"
    render_to_file(make_scene(optimizer="exact"), ViewOptions(), view, path)
    with pypdfium2.PdfDocument(path) as document:
        images = list(document[0].get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
        text_tokens = document[0].get_textpage().get_text_range().split()
    assert len(images) == 2 * (view == "landscape")  # The heatmap and the color bar.
    assert len(text_tokens) > 15
    assert {"loss", "losses"} & set(text_tokens) or "margin" in text_tokens
