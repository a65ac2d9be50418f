"""Search for a stable learning rate to suggest after a run has diverged."""

import math

from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import Scene

MAX_TRIAL_POINTS = 2000
TRIAL_STEP_COUNT = 100
MIN_RATE_EXPONENT = -12  # base 10


def find_stable_learning_rate(scene: Scene) -> float:
    """Return the largest power of 10 below the scene's learning rate that passes a trial run.

    A trial starts from the initial parameters, on a subsample. It passes if it neither diverges
    nor increases the objective. If no trial passes, return `10 ** MIN_RATE_EXPONENT`.
    """
    excluded_fraction = max(0, 1 - MAX_TRIAL_POINTS / len(scene.data))
    subsample = scene.data.split_train_test(excluded_fraction, 0)[0]
    max_exponent = max(math.ceil(math.log10(scene.algorithm.learning_rate)) - 1, MIN_RATE_EXPONENT)
    for exponent in range(max_exponent, MIN_RATE_EXPONENT - 1, -1):
        trial_scene = scene.with_fields(data=subsample, warm_start_theta=None, test_data=None)
        run = Run(trial_scene.with_settings(rate=10.0**exponent, steps=TRIAL_STEP_COUNT))
        initial_value = run.latest_frame.evaluation.value
        final_frame = run.run_to_completion()
        has_diverged = final_frame.state.status == SolverStatus.DIVERGED
        if not has_diverged and final_frame.evaluation.value <= initial_value:
            break
    return 10.0**exponent
