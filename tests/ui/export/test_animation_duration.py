"""The duration of a GIF, set from the export dialog, the command line and Python."""

import io

import pytest
from PIL import Image, ImageSequence
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QSpinBox

import lossexplorer
from lossexplorer.cli import main
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.export_dialog import ExportDialog
from lossexplorer.ui.export.figure_options import FigureOptions
from lossexplorer.ui.export.gif import GifEncoder
from lossexplorer.ui.shell.headless_render import render_animation
from tests.support.dialogs import click_dialog_button, submit_save_dialog

pytestmark = pytest.mark.slow

# The pauses on the first and last frames, which are not part of the motion.
PAUSES_MS = 600 + 2500


def read_delays_ms(contents):
    with Image.open(io.BytesIO(contents)) as gif:
        return [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]


@pytest.mark.parametrize("frame_count", [2, 3, 9, 60])
@pytest.mark.parametrize("duration_seconds", [1, 2.57, 120])
def test_delays_sum_to_duration_and_are_at_least_20_ms(frame_count, duration_seconds):
    encoder = GifEncoder(duration_seconds)
    for index in range(frame_count):
        image = QImage(frame_count, 1, QImage.Format.Format_RGB32)
        image.fill(QColor("white"))
        image.setPixelColor(index, 0, QColor("black"))
        encoder.add_frame(image)
    delays_ms = read_delays_ms(encoder.to_bytes())
    assert sum(delays_ms) - PAUSES_MS == round(1000 * duration_seconds)
    assert min(delays_ms) >= 20


def test_longer_duration_captures_more_frames(qapp, make_scene):
    scene = make_scene(optimizer="gd", steps=30)
    default_delays_ms, long_delays_ms = (
        read_delays_ms(render_animation(scene, ViewOptions(), "training", ".gif", figure_options))
        for figure_options in (FigureOptions(), FigureOptions(duration_seconds=10))
    )
    assert set(default_delays_ms[1:-1]) == {50}
    assert sum(long_delays_ms[1:-1]) == 10_000
    assert len(long_delays_ms) > 2 * len(default_delays_ms)


def test_dialog_defaults_to_8_seconds_and_saves_entered_duration(open_app, qtbot, tmp_path):
    user = open_app(optimizer="gd", steps=6)
    user.window.export_commands.export_animation()
    dialog = user.window.findChild(ExportDialog)
    duration_input = dialog.findChild(QSpinBox, "animationDuration")
    assert duration_input.isVisible()
    assert duration_input.value() == 8
    duration_input.selectAll()
    qtbot.keyClicks(duration_input, "15")
    click_dialog_button(dialog, "Save GIF…")
    path = tmp_path / "a.gif"
    submit_save_dialog(user.window, path)
    qtbot.waitUntil(path.exists, timeout=30_000)
    assert sum(read_delays_ms(path.read_bytes())[1:-1]) == 15_000


def test_figure_dialog_has_no_duration(user):
    user.window.export_commands.export_figure()
    dialog = user.window.findChild(ExportDialog)
    assert dialog.findChild(QSpinBox, "animationDuration") is None
    dialog.reject()


def test_render_command_sets_duration(qapp, tmp_path):
    path = tmp_path / "a.gif"
    training_flags = ["--optimizer", "gd", "--steps", "6"]
    assert main(["render", "overlap", *training_flags, "--duration", "4.5", "-o", str(path)]) == 0
    assert sum(read_delays_ms(path.read_bytes())[1:-1]) == 4500


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("render overlap -o a.gif --duration 0", "from 1 to 120 seconds, got 0"),
        ("render overlap -o a.gif --duration 121", "from 1 to 120 seconds, got 121"),
        ("render overlap -o a.gif --duration nan", "from 1 to 120 seconds, got nan"),
        ("render overlap -o a.png --duration 5", "requires a .gif"),
        ("render overlap -o a.pdf --frames --duration 5", "requires a .gif"),
        ("fit overlap --duration 0", "requires the render command"),
    ],
)
def test_invalid_duration_is_rejected(
    qapp, tmp_path, monkeypatch, capsys, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) != 0
    assert expected_message in capsys.readouterr().err
    assert not list(tmp_path.glob("a.*"))


def test_animate_sets_and_validates_duration(tmp_path):
    fit = lossexplorer.fit("overlap", optimizer="gd", steps=6)
    fit.animate(duration=3).save(tmp_path / "a.gif")
    assert sum(read_delays_ms((tmp_path / "a.gif").read_bytes())[1:-1]) == 3000
    with pytest.raises(InputError, match="from 1 to 120"):
        fit.animate(duration=500)
    with pytest.raises(InputError, match="number of seconds"):
        fit.animate(duration="long")
