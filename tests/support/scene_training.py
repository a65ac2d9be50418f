"""Functions that train a scene to completion."""

from lossexplorer.experiment.run import Run


def run_step_by_step(scene):
    """Return a finished run of `scene`, with the snapshots of its steps."""
    run = Run(scene)
    while not run.is_finished:
        run.advance_step()
    return run


def fit_exactly(scene):
    """Return the final frame of `scene` under the exact optimizer."""
    return Run(scene.with_compatible_settings(optimizer="exact")).run_to_completion()
