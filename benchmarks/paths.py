"""Time the regularization path, to within 1e-6 of each minimum, against scikit-learn."""

import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.timing import measure_interleaved, measure_seconds
from lossexplorer.experiment.analysis.regularization_path import (
    REGULARIZATION_STRENGTHS,
    fit_regularization_path,
)
from lossexplorer.experiment.scene import DatasetSpec, Scene

OBJECTIVE_TOLERANCE = 1e-6


def fit_peer_path(points, labels, solver, tolerance):
    """Fit the path with warm starts. Unlike the app, this computes no losses or error counts."""
    model = LogisticRegression(solver=solver, tol=tolerance, warm_start=True)
    thetas = []
    for strength in reversed(REGULARIZATION_STRENGTHS):
        model.C = 1 / (strength * len(labels))
        model.fit(points, labels)
        thetas.append(np.append(model.coef_, model.intercept_))
    return np.array(thetas[::-1])


def compute_penalties(weights):
    return np.array(REGULARIZATION_STRENGTHS) / 2 * np.square(weights).sum(axis=1)


def find_fastest_peer(points, labels, minimum_objective):
    """Return the fastest solver's name and fit function, at its loosest sufficient tolerance."""
    timings = []
    for solver in ("lbfgs", "newton-cholesky", "newton-cg"):
        for tolerance in 10.0 ** -np.arange(2, 8):
            fit = partial(fit_peer_path, points, labels, solver, tolerance)
            thetas = fit()
            margins = (thetas[:, :2] @ points.T + thetas[:, 2:]) * (2 * labels - 1)
            suboptimality = (
                np.logaddexp(0, -margins).mean(axis=1)
                + compute_penalties(thetas[:, :2])
                - minimum_objective
            )
            if suboptimality.min() < -OBJECTIVE_TOLERANCE:
                raise RuntimeError(f"{solver} is {-suboptimality.min()} below the path's minimum.")
            if suboptimality.max() <= OBJECTIVE_TOLERANCE:
                timings.append((min(measure_seconds(fit) for _ in range(3)), solver, fit))
                break
    return min(timings, key=lambda timing: timing[0])[1:]


def run_benchmarks():
    warnings.simplefilter("ignore")
    for sample_count in (200, 20_000):
        data = DatasetSpec("overlap", sample_count, 0.5, seed=7).generate_data()
        run_app = partial(fit_regularization_path, Scene(data), "l2")
        path = run_app()
        name, fit = find_fastest_peer(
            data.points,
            data.labels,
            path.train_metrics.mean_losses + compute_penalties(path.weights),
        )
        app_seconds, peer_seconds = measure_interleaved(run_app, fit, 7, 2)
        title = f"a path of {len(REGULARIZATION_STRENGTHS)} penalties, {sample_count:,} points"
        yield title, app_seconds, f"scikit-learn, {name}, warm-started", peer_seconds, 4
