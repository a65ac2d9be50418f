"""`--self-test`: verify that an installation is complete and that its components work."""

import os
import sys
from collections.abc import Callable, Iterable
from copy import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import numpy as np
from PySide6.QtCore import QSettings, QStandardPaths
from PySide6.QtGui import QColor, QFontInfo, QIcon, QImageReader
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from lossexplorer.core.features.feature_map import FEATURE_MAPS
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.bundled_resources import LESSON_TITLES, get_resource_path
from lossexplorer.io.grading import grade_submissions, save_grades
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import TableOptions, open_lesson, open_lossx_file, open_table
from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.lessons.lesson import Lesson, NumericQuestion, Step
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.headless_render import render_document, render_to_file
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.state.task_runner import has_busy_task_runner
from lossexplorer.ui.widgets.theme import defer_stylesheet, get_font, get_theme

TIMEOUT_SECONDS = 30.0
POLL_INTERVAL_SECONDS = 0.002
STEPS_PER_POLL = 1000
NEIGHBOR_OFFSETS_PX = range(-2, 3)
MAX_BLANK_COLOR_COUNT = 20
COLOR_CHANNEL_TOLERANCE = 30  # Out of 255.
MIN_MATCHING_FRACTION = 0.6


def run_self_test() -> int:
    """Run every check in `CHECKS`, print the results, and return the exit code."""
    os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
    QStandardPaths.setTestModeEnabled(True)  # Protects the user's settings.
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)  # The Windows registry has no test mode.
    errors: list[BaseException] = []
    sys.excepthook = lambda error_type, error, error_traceback: errors.append(error)
    try:
        with defer_stylesheet(get_or_create_application()):
            window = MainWindow(create_default_scene())
        window.show()
    except Exception as error:
        print(f"FAILED  the window: {error!r}")
        return 1
    print("ok      the window")
    has_failed = False
    for name, check in CHECKS.items():
        try:
            with TemporaryDirectory() as temp_directory:
                check(window, Path(temp_directory))
        except Exception as error:
            errors.append(error)
        print(f"FAILED  {name}: {errors[0]!r}" if errors else f"ok      {name}")
        has_failed |= bool(errors)
        errors.clear()
    window.force_close()
    return int(has_failed)


def _assert_true(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _wait_until_idle(window: MainWindow, is_done: Callable[[], bool] = lambda: False) -> None:
    """Advance training until playback and all tasks finish, or until `is_done()` is true."""
    deadline = monotonic() + TIMEOUT_SECONDS
    playback = window.workspace.playback
    while True:
        playback.advance_steps(STEPS_PER_POLL if playback.is_playing else 0)
        # Processing events on every iteration would paint every frame.
        if not playback.timer.isActive() or has_busy_task_runner(window):
            sleep(POLL_INTERVAL_SECONDS)
            QApplication.processEvents()
        if is_done() or not (playback.timer.isActive() or has_busy_task_runner(window)):
            return
        _assert_true(monotonic() < deadline, f"training did not finish in {TIMEOUT_SECONDS:g} s")


def _train_scene(window: MainWindow, dataset_name: str = "overlap", **settings: object) -> Frame:
    window.workspace.document.apply_edit(
        "self-test", create_default_scene(dataset_name).with_compatible_settings(**settings)
    )
    _wait_until_idle(window)
    return window.workspace.playback.frame


def _has_visible_content(widget: QWidget) -> bool:
    """Return whether `widget` has the many distinct colors of antialiased text or curves."""
    image = widget.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint32)
    return len(np.unique(pixels)) > MAX_BLANK_COLOR_COUNT


def _are_points_drawn(window: MainWindow) -> bool:
    frame = window.workspace.playback.frame
    canvas = window.findChild(ThemedPlot, "dataCanvas")
    first_class_points = frame.points.T[frame.scene.data.labels == 0]
    return canvas is not None and _has_color_at_points(
        canvas, get_theme().class_colors[0], first_class_points
    )


def _are_colors_similar(first_rgb: int, second_rgb: int) -> bool:
    channel_pairs = zip(first_rgb.to_bytes(4), second_rgb.to_bytes(4), strict=True)
    return all(abs(first - second) < COLOR_CHANNEL_TOLERANCE for first, second in channel_pairs)


def _has_color_at_points(plot: ThemedPlot, color: str, points: Iterable[Iterable[float]]) -> bool:
    """Return whether `color` is drawn near most of `points`, which are in data coordinates."""
    image = plot.grab().toImage()
    expected_rgb = QColor(color).rgb()
    matches = []
    for point in points:
        position = plot.view_transform.map_to_pixel(*point)
        pixel = (position * plot.magnification * image.devicePixelRatio()).toPoint()
        neighbor_rgbs = [
            image.pixel(pixel.x() + dx, pixel.y() + dy)
            for dx in NEIGHBOR_OFFSETS_PX
            for dy in NEIGHBOR_OFFSETS_PX
        ]
        matches.append(any(_are_colors_similar(rgb, expected_rgb) for rgb in neighbor_rgbs))
    return sum(matches) >= MIN_MATCHING_FRACTION * len(matches)


def _check_plots(window: MainWindow, temp_directory: Path) -> None:
    frame = _train_scene(window, loss="hinge", optimizer="gd", rate=0.02, steps=150)
    loss_color = get_theme().get_loss_color(frame.scene.loss)
    w1, w2, bias = frame.theta
    first_class_mask = frame.scene.data.labels == 0
    margin_points = [
        (margin, max(0, 1 - margin)) for margin in frame.evaluation.margins[first_class_mask]
    ]
    training_points = [
        (snapshot.state.step, snapshot.objective_value)
        for snapshot in window.workspace.playback.run.snapshots[::10]
    ]
    boundary_points = [(-(w2 * y + bias) / w1, y) for y in np.linspace(-2, 2, 20)]
    for description, name, color, points in (
        ("boundary", "dataCanvas", loss_color, boundary_points),
        (
            "loss curve",
            "marginPlot",
            loss_color,
            [(margin, 1 - margin) for margin in (-2.6, -2.2, -1.8)],
        ),
        ("margins", "marginPlot", get_theme().class_colors[0], margin_points),
        ("training curve", "trainingPlot", loss_color, training_points),
    ):
        plot = window.findChild(ThemedPlot, name)
        _assert_true(
            plot and _has_color_at_points(plot, color, points),
            f"nothing is drawn for the {description}",
        )


def _check_resources(window: MainWindow, temp_directory: Path) -> None:
    _assert_true(QFontInfo(get_font()).family() == "Inter", "the Inter font did not load")
    _assert_true(
        not QIcon(str(get_resource_path("icons/app.svg"))).pixmap(32).isNull(),
        "icons/app.svg did not load",
    )
    for path in get_resource_path("icons").glob("*.svg"):
        _assert_true(not QImageReader(str(path)).read().isNull(), f"{path.name} did not load")


def _check_losses(window: MainWindow, temp_directory: Path) -> None:
    formula = window.side_panels.loss_panel.formula_view
    for name in LOSSES:
        frame = _train_scene(window, loss=name)
        _assert_true(
            frame.evaluation.error_count < len(frame.scene.data) / 4, f"{name} did not train"
        )
        _assert_true(_has_visible_content(formula), f"the formula of {name} is blank")


def _check_datasets(window: MainWindow, temp_directory: Path) -> None:
    window.workspace.document.update_settings("self-test", optimizer="exact")
    for name, action in window.window_actions.datasets.items():
        action.trigger()
        _wait_until_idle(window)
        _assert_true(_are_points_drawn(window), f"no points are drawn for {name}")


def _check_table_import(window: MainWindow, temp_directory: Path) -> None:
    # This import is itself a check: a frozen build can omit the compiled workbook reader.
    import python_calamine  # noqa: F401

    path = temp_directory / "table.csv"
    path.write_bytes("a;b;class\n1,5;2;crème\n3;4,5;thé\n".encode("cp1252"))
    _assert_true(
        open_table(path, create_default_scene(), TableOptions()).data.class_names
        == ("crème", "thé"),
        "a table in cp1252 was misread",
    )
    # The East Asian codecs are extension modules, which a frozen build can omit.
    for encoding in ("gbk", "big5hkscs", "shift_jis", "euc_kr", "iso2022_jp"):
        path.write_bytes("a,b,class\n1,2,上\n3,4,下\n".encode(encoding))
        scene = open_table(path, create_default_scene(), TableOptions(encoding=encoding))
        _assert_true(scene.data.class_names == ("上", "下"), f"a table in {encoding} was misread")


def _check_views(window: MainWindow, temp_directory: Path) -> None:
    _train_scene(window, loss="max(0, 1 - m)^2")
    window.window_actions.compare_losses.trigger()
    for name, action in window.window_actions.tabs.items():
        action.trigger()
        _wait_until_idle(window)
        _assert_true(
            _has_visible_content(window.card_splitter.cards["tabs"].views[name]),
            f"the {name} tab is blank",
        )
    window.window_actions.compare_losses.trigger()


def _check_feature_maps(window: MainWindow, temp_directory: Path) -> None:
    for name in FEATURE_MAPS:
        frame = _train_scene(window, "three", features=name, l2=0.01, optimizer="exact", steps=60)
        _assert_true(frame.evaluation.error_count < 20, f"{name} did not train")
        _assert_true(_are_points_drawn(window), f"no points are drawn for {name}")


def _is_step_rendered(window: MainWindow) -> bool:
    rendered_step = window.side_panels.lesson_panel.rendered_step.result
    return rendered_step is not None and rendered_step[0] is window.lesson_player.current_step


def _check_lessons(window: MainWindow, temp_directory: Path) -> None:
    for name in LESSON_TITLES:
        lesson = open_lesson(name)
        window.lesson_player.start_lesson(lesson)
        for index in range(len(lesson.steps)):
            window.lesson_player.go_to_step(index)
            QApplication.processEvents()
        _wait_until_idle(window, partial(_is_step_rendered, window))
        text = window.side_panels.lesson_panel.text_label.text()
        _assert_true(text and "{" not in text, f"the lesson {name} has no text")
    window.lesson_player.exit_lesson()


def _check_save_and_export(window: MainWindow, temp_directory: Path) -> None:
    points = _train_scene(window, optimizer="exact").scene.points
    window.file_commands.save_scene_to(temp_directory / "scene.lossx")
    _wait_until_idle(window)
    scene = open_lossx_file(temp_directory / "scene.lossx").scene
    _assert_true((scene.points == points).all(), "the points changed after saving and reopening")
    for suffix in ("png", "svg", "pdf", "gif"):
        path = temp_directory / f"figure.{suffix}"
        render_to_file(scene, window.workspace.options, "data", path)
        _assert_true(path.stat().st_size > 1000, f"the {suffix} figure is empty")


def _make_test_lesson() -> Lesson:
    scene = create_default_scene().with_settings(optimizer="exact")
    question = r"What is $\frac{\sqrt{16}}{2}$?"
    return Lesson("Self-test", (Step(scene, question=question, numeric=NumericQuestion(2.0)),))


def _check_lesson_formula(window: MainWindow, temp_directory: Path) -> None:
    window.lesson_player.start_lesson(_make_test_lesson())
    _wait_until_idle(window, partial(_is_step_rendered, window))
    texts = [label.text() for label in window.side_panels.lesson_panel.findChildren(QLabel)]
    window.lesson_player.exit_lesson()
    _assert_true(any("data:image/png" in text for text in texts), "the formula was not typeset")


def _check_lesson_export(window: MainWindow, temp_directory: Path) -> None:
    lesson = _make_test_lesson()
    scene, options = lesson.steps[0].scene_with_view
    handout = render_document(scene, options, lesson, ".pdf")
    page = render_document(scene, options, lesson, ".html")
    _assert_true(b"/FontFile" in handout, "the handout has no text")
    _assert_true(b"/Subtype /Image" in handout, "the handout has no images")
    _assert_true(b"data:image/png" in page, "the web page has no formula")
    # "UklGR" is the Base64 prefix of "RIFF", the signature of a WebP file.
    _assert_true(b"data:image/webp;base64,UklGR" in page, "the web page has no images")


def _check_grading(window: MainWindow, temp_directory: Path) -> None:
    lesson = _make_test_lesson()
    (step,) = make_student_copy(lesson).steps
    for student, response in (("right", 2.0), ("wrong", 8.0)):
        submission = Lesson(lesson.title, (replace(step, response=response),), student)
        save_lesson(temp_directory / f"{student}.lossx", submission)
    path = temp_directory / "marks.csv"
    save_grades(path, grade_submissions(lesson, [str(temp_directory)]))
    grades = [row.split(",")[:2] for row in path.read_text("utf-8").splitlines()[1:]]
    expected = [["right", "1"], ["wrong", "0"]]
    _assert_true(grades == expected, f"expected the grades {expected}, got {grades}")


CHECKS: dict[str, Callable[[MainWindow, Path], None]] = {
    "resources": _check_resources,
    "lines, dots and curves in their places": _check_plots,
    "losses and formulas": _check_losses,
    "data sets": _check_datasets,
    "a typed loss, compared, in every tab": _check_views,
    "feature maps on three classes": _check_feature_maps,
    "tables": _check_table_import,
    "lessons": _check_lessons,
    "a formula in a lesson": _check_lesson_formula,
    "scenes and figures": _check_save_and_export,
    "a handout and a web page": _check_lesson_export,
    "grading": _check_grading,
}
