"""Figure options: size, theme, title, curves and text size."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QTransform
from PySide6.QtTest import QTest
from sklearn.metrics import log_loss

from lossexplorer.cli import main
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.export_dialog import ExportDialog
from lossexplorer.ui.export.figure import FigureWidget
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.export.formats import encode_figure
from lossexplorer.ui.shell.headless_render import render_animation, render_figure
from lossexplorer.ui.widgets.theme import DARK_THEME, LIGHT_THEME
from tests.support.dialogs import SVG_NAMESPACE, click_dialog_button, submit_save_dialog
from tests.support.pixels import to_rgb
from tests.support.reference_models import make_logistic_regression


@pytest.fixture
def render_fitted_figure(qapp, make_scene):
    def render_view(view, suffix, options, **settings):
        scene = make_scene(loss="log", optimizer="exact", **settings)
        return render_figure(scene, ViewOptions(), view, suffix, figure_options=options)

    return render_view


def parse_svg_texts(svg):
    return [
        element.text.strip() for element in ElementTree.fromstring(svg).iter(SVG_NAMESPACE + "text")
    ]


def decode_pixels(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def test_render_applies_size_and_theme(qapp, tmp_path):
    flags = "--view data --size 800x500 --theme dark --optimizer exact"
    assert main(["render", "overlap", *flags.split(), "-o", str(tmp_path / "a.png")]) == 0
    image = decode_pixels((tmp_path / "a.png").read_bytes())
    assert image.shape == (500, 800, 3)
    assert "#{:02x}{:02x}{:02x}".format(*image[-1, -1]) == DARK_THEME.card


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--size 100x500", "200 to 4096"),
        ("--size 9000x500", "200 to 4096"),
        ("--size big", "800x500"),
        ("--text-size nan", "8 to 72"),
        ("--title a --no-title", "not allowed"),
        ("--curves hing", "hinge"),
        ("--frames", ".pdf"),
        ("--no-answers", "lesson"),
    ],
)
def test_invalid_option_error_lists_valid_values(qapp, tmp_path, capsys, flags, expected_message):
    assert main(["render", "overlap", *flags.split(), "-o", str(tmp_path / "a.png")]) == 2
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize("view", ["margins", "training"])
def test_custom_title_replaces_default_title(render_fitted_figure, view):
    default_texts, custom_texts, untitled_texts = (
        set(parse_svg_texts(render_fitted_figure(view, ".svg", FigureOptions(title=title))))
        for title in (None, "<b>", "")
    )
    assert default_texts - untitled_texts <= {"Loss against margin", "Training, step by step"}
    assert default_texts - untitled_texts
    assert "<b>" in custom_texts
    assert not custom_texts & (default_texts - untitled_texts)


@pytest.mark.parametrize("view", ["margins", "losses"])
def test_only_selected_curves_are_drawn(render_fitted_figure, view):
    svg_texts = {
        text.lower()
        for text in parse_svg_texts(
            render_fitted_figure(view, ".svg", FigureOptions(curves=("hinge", "log")))
        )
    }
    assert svg_texts & {"hinge", "log", "square", "zero-one"} == {"hinge", "log"}


def test_text_height_scales_with_requested_size(render_fitted_figure):
    def measure_text_height(size):
        with pypdfium2.PdfDocument(
            render_fitted_figure("data", ".pdf", FigureOptions((1200, 900), size, "H"))
        ) as pdf:
            text = pdf[0].get_textpage()
            _, bottom, _, top = text.get_charbox(text.get_text_range().index("H"))
        return top - bottom

    assert measure_text_height(26) == pytest.approx(2 * measure_text_height(13), rel=0.03)


@pytest.mark.parametrize("view", ["all", "roc", "landscape", "metrics"])
def test_large_text_and_long_title_fit_small_figure(qapp, make_scene, view):
    warnings = []
    options = FigureOptions((400, 300), 72, "W" * 200)
    scene = make_scene(optimizer="exact")
    data = render_figure(
        scene, ViewOptions(), view, ".pdf", figure_options=options, on_warning=warnings.append
    )
    with pypdfium2.PdfDocument(data) as pdf:
        text = pdf[0].get_textpage()
        text_rects = np.array([text.get_rect(index) for index in range(text.count_rects())])
        assert text.get_text_range().count("W") >= 200
    assert (text_rects >= 0).all()
    assert (text_rects[:, 2:] <= (300, 225)).all()
    assert "the largest that fits" in warnings[0]


@pytest.mark.parametrize(
    ("view", "names"),
    [
        ("margins", {"loss L(m)"}),
        ("probability", {"logit s", "p of +1"}),
        ("training", {"step", "objective"}),
        ("best-score", {"expected loss", "score s"}),
    ],
)
def test_axes_are_labeled(render_fitted_figure, view, names):
    assert names <= set(parse_svg_texts(render_fitted_figure(view, ".svg", FigureOptions())))


def test_landscape_color_bar_starts_at_minimum(render_fitted_figure, make_scene):
    data = make_scene().data
    points = np.reshape(data.points, (len(data), 2))
    reference_model = make_logistic_regression(1e-12, solver="newton-cg").fit(points, data.labels)
    minimum_loss = log_loss(data.labels, reference_model.predict_proba(points))
    assert {"objective", f"{minimum_loss:.2g}"} <= set(
        parse_svg_texts(render_fitted_figure("landscape", ".svg", FigureOptions()))
    )


def test_animation_pdf_has_one_page_per_gif_frame(qapp, make_scene):
    render_arguments = make_scene(optimizer="gd", steps=6), ViewOptions(), "all"
    gif = Image.open(
        io.BytesIO(
            render_animation(*render_arguments, ".gif", figure_options=FigureOptions((800, 500)))
        )
    )
    with pypdfium2.PdfDocument(
        render_animation(*render_arguments, ".pdf", figure_options=FigureOptions((800, 500)))
    ) as pdf:
        pages = [page.get_textpage().get_text_range() for page in pdf]
        assert pdf[0].get_size() == (600, 375)
    assert gif.size == (800, 500)
    assert len(pages) == gif.n_frames > 2
    assert "Step 0." in pages[0]
    assert "Step 6." in pages[-1]


def test_dialog_options_apply_to_preview_and_saved_file(user, qtbot, tmp_path):
    user.window.export_commands.export_figure()
    dialog = user.window.findChild(ExportDialog)
    dialog.view_combo.set_value("margins")
    dialog.preset_combo.set_value("Half a slide")
    dialog.theme_combo.set_value("Dark")
    QTest.keyClicks(dialog.title_input, "My own")
    dialog.curve_list.findItems("Square", Qt.MatchFlag.MatchExactly)[0].setCheckState(
        Qt.CheckState.Unchecked
    )
    qtbot.waitUntil(lambda: dialog.preview_label.pixmap().size().toTuple() == (400, 400))
    assert dialog.preview_label.pixmap().toImage().pixelColor(1, 1).name() == DARK_THEME.card
    click_dialog_button(dialog, "Save SVG…")
    submit_save_dialog(user.window, tmp_path / "a.svg")
    qtbot.waitUntil((tmp_path / "a.svg").exists)
    svg_texts = parse_svg_texts((tmp_path / "a.svg").read_bytes())
    assert {"My own", "hinge"} <= set(svg_texts)
    assert "square" not in svg_texts
    assert user.workspace.options.plotted_losses is None


def test_window_animation_layout_is_complete_in_first_frame(qapp, make_scene):
    scene = make_scene(optimizer="gd", steps=3)
    gif = Image.open(io.BytesIO(render_animation(scene, ViewOptions(), "window")))
    first_frame = np.array(gif.convert("RGB"))
    gif.seek(gif.n_frames - 1)
    for control_region in (np.s_[:70], np.s_[:600, :220]):
        assert np.array_equal(
            first_frame[control_region], np.array(gif.convert("RGB"))[control_region]
        )


def iterate_svg_shapes(element, clip_id=None, transform=None):
    """Yield the name, page bounding box and clip path ID of each text and polyline."""
    clip_id = element.get("clip-path", "url(#)")[5:-1] or clip_id
    matrix = element.get("transform")
    if matrix:
        transform = QTransform(*parse_numbers(matrix))
    if element.tag == SVG_NAMESPACE + "text":
        position = QPointF(float(element.get("x")), float(element.get("y")))
        yield element.text, QRectF(transform.map(position), QSizeF(1, 1)), clip_id
    elif element.tag == SVG_NAMESPACE + "polyline":
        yield "a line", transform.mapRect(compute_bounding_box(element.get("points"))), clip_id
    for child in element:
        yield from iterate_svg_shapes(child, clip_id, transform)


def parse_numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+(?:e[-+]?\d+)?", text)]


def compute_bounding_box(points):
    vertices = np.reshape(parse_numbers(points), (-1, 2))
    return QRectF(*vertices.min(axis=0), *np.ptp(vertices, axis=0)).adjusted(-1, -1, 1, 1)


@pytest.mark.parametrize("view", ["all", "losses", "probability", "best-score", "calibration"])
def test_svg_elements_intersect_their_clip_paths(render_fitted_figure, view):
    """Check the geometry, because Qt's SVG renderer ignores clip paths and browsers apply them."""
    svg = ElementTree.fromstring(render_fitted_figure(view, ".svg", FigureOptions()))
    clips = {
        element.get("id"): compute_bounding_box(element[0].get("d"))
        for element in svg.iter(SVG_NAMESPACE + "clipPath")
    }
    clipped = [(name, box, clip_id) for name, box, clip_id in iterate_svg_shapes(svg) if clip_id]
    assert len(clipped) > 10
    assert [name for name, box, clip_id in clipped if not box.intersects(clips[clip_id])] == []


def test_equation_does_not_cover_points_in_small_figure(open_app):
    user = open_app([(-3, 3), (-2, 2.9), (2, -3), (3, 0)], [0, 0, 1, 1], optimizer="exact")
    user.run_until_idle()
    with FigureWidget("data", user.workspace, FigureOptions((420, 260))).build_blocking() as figure:
        image = decode_pixels(encode_figure(figure, ".png"))
        plot = figure.view_widgets["data"]
        scale = figure._layout.scale
        positions = [
            (plot.view_transform.map_to_pixel(*point) + plot.pos()) * scale
            for point in user.frame.points.T
        ]
    for position, label in zip(positions, user.scene.data.labels, strict=True):
        assert tuple(image[round(position.y()), round(position.x())]) == tuple(
            to_rgb(LIGHT_THEME.class_colors[label])
        )


def test_figure_reports_threshold_and_omits_unavailable_metrics(qapp, make_scene):
    scene = make_scene([(0, 0), (1, 1), (2, 0)], [0, 1, 1], optimizer="exact")
    text_by_view = {
        view: " ".join(
            parse_svg_texts(render_figure(scene, ViewOptions(threshold=1.0), view, ".svg"))
        )
        for view in ("all", "metrics")
    }
    assert "misclassified at threshold 0" in text_by_view["all"]
    assert "Accuracy" in text_by_view["metrics"]
    assert "truth" not in text_by_view["metrics"]
