"""Time a frame at 1280×720: one training step, then a repaint of the plots and status line."""

import math
from itertools import count
from time import sleep

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from benchmarks.matplotlib_peer import MatplotlibPeer, MatplotlibRegionsPeer
from benchmarks.timing import measure_interleaved
from lossexplorer.experiment.scene import DatasetSpec, create_default_scene
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.state.task_runner import has_busy_task_runner

APP = get_or_create_application()
TARGET_SPEEDUPS = {200: 2, 2000: 3, 20_000: 8, 200_000: 30, 1_000_000: 30}


def open_window(sample_count, dataset="overlap", **settings):
    scene = create_default_scene().with_generated_data(
        DatasetSpec(dataset, sample_count, 0.5, seed=7)
    )
    window = MainWindow(scene.with_settings(**settings))
    window.workspace.playback.timer.timeout.disconnect()  # the benchmark advances the steps
    window.show()
    QTest.qWait(150)
    return window


def find_canvas(window):
    return window.findChild(QWidget, "dataCanvas")


def close_widgets(*widgets):
    for widget in widgets:
        getattr(widget, "force_close", widget.close)()
        widget.deleteLater()
    APP.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def make_training_callback(window):
    playback = window.workspace.playback

    def wait_for_reference_solution():
        while playback.is_stale:
            QTest.qWait(1)
        playback.run.get_reference_solution()

    wait_for_reference_solution()

    def render_frame():
        if playback.is_at_end:
            window.workspace.document.restart_training()
            wait_for_reference_solution()
        previous_frame = playback.run.latest_frame
        playback.advance_steps(1)
        APP.processEvents()
        # A slow step runs in the background, and its frame is painted once it is delivered.
        while playback.run.latest_frame is previous_frame and has_busy_task_runner(playback):
            sleep(0.0002)
            APP.processEvents()
            APP.processEvents()  # the repaint that the delivery requested

    return render_frame


def make_gesture_callback(window, tool):
    canvas = find_canvas(window)
    frame_counter = count()
    window.workspace.view_state.set_tool(tool)
    start = canvas.map_point_to_widget(*window.workspace.document.scene.points[0]).toPoint()
    QTest.mousePress(canvas.viewport(), Qt.MouseButton.LeftButton, pos=start)

    def render_frame():
        angle = next(frame_counter) / 10
        QTest.mouseMove(
            canvas.viewport(), start + QPoint(int(70 * math.sin(angle)), int(70 * math.cos(angle)))
        )
        if tool == "spray":
            canvas.mouse_controller.spray_point()
        window.workspace.playback.advance_steps(1)
        APP.processEvents()

    return render_frame


def run_benchmarks():
    for sample_count, target in TARGET_SPEEDUPS.items():
        window = open_window(sample_count)
        peer = MatplotlibPeer(window.workspace.document.scene.data, use_blitting=True)
        # 180 frames are one training run. The peer is too slow for that on large datasets.
        round_count, burst_size = (18, 10) if sample_count <= 20_000 else (3, 4)
        app_seconds, peer_seconds = measure_interleaved(
            make_training_callback(window), peer.render_frame, round_count, burst_size
        )
        yield (
            f"frame, {sample_count:,} points",
            app_seconds,
            "matplotlib, blitting",
            peer_seconds,
            target,
        )
        close_widgets(window, peer.canvas)
    for name, dataset, settings in (
        ("five classes", "five", {"loss": "cross-entropy"}),
        ("rbf features", "moons", {"features": "rbf", "l2": 0.001}),
    ):
        window = open_window(200, dataset, **settings)
        peer = MatplotlibRegionsPeer(window.workspace.playback.run.run_to_completion())
        window.workspace.document.restart_training()
        app_seconds, peer_seconds = measure_interleaved(
            make_training_callback(window), peer.render_frame, 18, 10
        )
        yield f"frame, {name}, 200 points", app_seconds, "matplotlib, blitting", peer_seconds, 2
        close_widgets(window, peer.canvas)
    for activity, tool, loss in (
        ("dragging", "point", "log"),
        ("dragging, hinge", "point", "hinge"),
        ("dragging, zero-one", "point", "zero-one"),
        ("comparing six losses", None, "log"),
        ("comparing and dragging", "point", "log"),
        ("spraying", "spray", "log"),
        ("panning", "pan", "log"),
    ):
        window = open_window(2000, loss=loss)
        is_comparing = "comparing" in activity
        if is_comparing:
            window.window_actions.compare_losses.trigger()
            window.workspace.playback.advance_steps()
            QTest.qWait(300)
        peer = MatplotlibPeer(
            window.workspace.document.scene.data,
            use_blitting=False,
            boundary_count=6 if is_comparing else 1,
        )
        render_frame = (
            make_gesture_callback(window, tool) if tool else make_training_callback(window)
        )
        app_seconds, peer_seconds = measure_interleaved(render_frame, peer.render_frame, 5, 10)
        QTest.mouseRelease(find_canvas(window).viewport(), Qt.MouseButton.LeftButton)
        target = 6 if is_comparing and tool else 10
        yield (
            f"frame while {activity}, 2,000 points",
            app_seconds,
            "matplotlib, full redraw",
            peer_seconds,
            target,
        )
        close_widgets(window, peer.canvas)
