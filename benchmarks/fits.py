"""Time fits to within 1e-6 of the minimum, against scikit-learn or a time limit."""

import warnings
from functools import partial
from statistics import median

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import lossexplorer
from benchmarks.samples import generate_samples, generate_ten_classes
from benchmarks.timing import measure_interleaved, measure_seconds

L2 = 0.01
OBJECTIVE_TOLERANCE = 1e-6
FRAME_SECONDS = 1 / 60


def generate_peer_factories(loss, sample_count):
    inverse_strength = 1 / (sample_count * L2)
    if loss != "hinge":
        for solver in ("lbfgs", "newton-cholesky", "newton-cg"):
            yield solver, partial(LogisticRegression, C=inverse_strength, solver=solver)
        return
    # liblinear regularizes the bias; a larger intercept_scaling makes that negligible.
    for scaling in (1, 3, 10):
        options = {"loss": "hinge", "intercept_scaling": scaling, "max_iter": 100_000}
        yield "LinearSVC", partial(LinearSVC, C=inverse_strength, random_state=0, **options)


def compute_objective(loss, points, labels, weights, bias):
    """Compute the regularized objective independently of both implementations."""
    scores = np.atleast_2d(weights) @ points.T + np.reshape(bias, (-1, 1))
    if len(scores) > 1:
        losses = logsumexp(scores, axis=0) - scores[labels, np.arange(len(labels))]
    else:
        margins = scores[0] * (2 * labels - 1)
        losses = np.maximum(0, 1 - margins) if loss == "hinge" else np.logaddexp(0, -margins)
    return losses.mean() + L2 / 2 * np.square(weights).sum()


def find_fastest_peer(loss, points, labels, minimum_objective):
    """Return the fastest solver's name and fit function, at its loosest sufficient tolerance."""
    timings = []
    for name, create_model in generate_peer_factories(loss, len(labels)):
        for tolerance in 10.0 ** -np.arange(1, 7):
            model = create_model(tol=tolerance)
            fit = partial(model.fit, points, labels)
            elapsed_seconds = measure_seconds(fit)
            peer_objective = compute_objective(loss, points, labels, model.coef_, model.intercept_)
            if peer_objective < minimum_objective - OBJECTIVE_TOLERANCE:
                raise RuntimeError(
                    f"{name}, {loss} loss: {peer_objective} < minimum {minimum_objective}."
                )
            if peer_objective <= minimum_objective + OBJECTIVE_TOLERANCE:
                timings.append(
                    (min(elapsed_seconds, *(measure_seconds(fit) for _ in range(2))), name, fit)
                )
                break
            if timings and elapsed_seconds > 3 * min(timing[0] for timing in timings):
                break
    return min(timings, key=lambda timing: timing[0])[1:]


def generate_peer_cases():
    for sample_count, target in ((200, 2), (20_000, 2), (1_000_000, 4)):
        yield "log", "", generate_samples("overlap", sample_count), target
    for sample_count, target in ((200_000, 4), (1_000_000, 10)):
        yield "hinge", "", generate_samples("overlap", sample_count), target
    for sample_count in (200, 100_000):
        points, labels = generate_samples("overlap", sample_count)
        yield "log", ", separable", generate_samples("separable", sample_count), 2
        yield "log", ", badly scaled", (points * (1e3, 0.1) + (5e3, 20), labels), 2
        yield "log", ", imbalanced", generate_samples("imbalanced", sample_count), 2
        yield "cross-entropy", ", ten classes", generate_ten_classes(sample_count), 2


def generate_time_limit_cases():
    """Yield (loss, title suffix, dataset, feature map, time limit in seconds)."""
    yield "hinge", "", generate_samples("overlap", 200), "linear", FRAME_SECONDS
    for name in ("overlap", "separable", "imbalanced"):
        title_suffix = "" if name == "overlap" else f", {name}"
        yield "hinge", title_suffix, generate_samples(name, 20_000), "linear", FRAME_SECONDS
    for sample_count, limit_seconds in ((15_000, 1), (1_000_000, 30)):
        for loss in ("multiclass-hinge", "weston-watkins"):
            yield (
                loss,
                ", ten classes, rbf",
                generate_ten_classes(sample_count),
                "rbf",
                limit_seconds,
            )


def run_benchmarks():
    warnings.simplefilter("ignore")
    for loss, title_suffix, (points, labels), target in generate_peer_cases():
        run_app = partial(lossexplorer.fit, points, labels, loss=loss, l2=L2)
        result = run_app()
        sample_count = len(labels)
        minimum_objective = compute_objective(loss, points, labels, result.weights, result.bias)
        name, fit = find_fastest_peer(loss, points, labels, minimum_objective)
        round_count, burst_size = (9, 5) if sample_count <= 20_000 else (3, 1)
        app_seconds, peer_seconds = measure_interleaved(run_app, fit, round_count, burst_size)
        title = f"fit {loss} loss, {sample_count:,} points{title_suffix}"
        yield title, app_seconds, f"scikit-learn, {name}", peer_seconds, target
    for loss, title_suffix, (
        points,
        labels,
    ), features, limit_seconds in generate_time_limit_cases():
        run_app = partial(lossexplorer.fit, points, labels, loss=loss, features=features, l2=L2)
        app_seconds = median(
            [measure_seconds(run_app) for _ in range(9 if limit_seconds == FRAME_SECONDS else 1)]
        )
        yield (
            f"fit {loss} loss, {len(labels):,} points{title_suffix}",
            app_seconds,
            "the clock",
            limit_seconds,
            1,
        )
