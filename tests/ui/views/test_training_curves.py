"""The training plot's cached curves follow the run."""

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.views import training_curves
from lossexplorer.ui.widgets.theme import get_theme


def test_curve_is_complete_when_object_ids_are_reused(open_app, monkeypatch):
    # CPython can give a new list the id of a freed one, so an id must not be a cache key.
    monkeypatch.setattr(training_curves, "id", lambda _: 0, raising=False)
    user = open_app(optimizer="gd", rate=0.02, steps=150, options=ViewOptions(is_playing=False))
    run = user.playback.run
    color = get_theme().get_loss_color(run.scene.loss)
    while not run.is_finished:
        for _ in range(50):
            user.playback.advance_steps(1)
        image = user.capture_view("training")
        points = [(snapshot.state.step, snapshot.objective_value) for snapshot in run.snapshots]
        assert all(image.has_color(color, point) for point in points[::10])
