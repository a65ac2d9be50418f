"""Check the reported status of fits on heavy-tailed data and sentinel values such as 999999.

    python -m tests.support.ill_conditioned_fits --count 10000 --optimizer exact

Reference solutions come from a linear program or Newton's method on median-scaled columns, and
mpmath evaluates them. A fit with a higher objective has missed the minimum, unless every better
solution provably needs more than float64 precision: see `compute_float64_lower_bound`.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal, localcontext
from itertools import combinations

import mpmath
import numpy as np
from scipy.optimize import linprog
from scipy.special import entr, expit, logsumexp, softmax

import lossexplorer
from lossexplorer.core.solvers.simplex import DECIMAL_PRECISION, DualSimplex, to_decimal_array

TOLERANCE = 1e-4
# Relative error of a margin term: w·((x − mean) / sd)² alone takes six roundings of 2⁻⁵³.
ROUNDING_ERROR = 6 * 2.0**-53
MISSED_MINIMUM = "missed the minimum"
BEYOND_FLOAT64 = "minimum beyond float64"
DEGREES = {"linear": 1, "quadratic": 2, "cubic": 3}
HINGE_LOSSES = ("hinge", "multiclass-hinge", "weston-watkins")
JOINT_LOSSES = ("cross-entropy", *HINGE_LOSSES[1:])
UNATTAINED_INFIMUM_LOSSES = ("log", "exponential", "cross-entropy", "sigmoid")
# For each loss: its mpmath value, then its NumPy value and first and second derivatives.
SMOOTH_LOSSES = {
    "log": (
        lambda m: mpmath.log1p(mpmath.exp(-m)),
        lambda m: (np.logaddexp(0, -m), -expit(-m), expit(m) * expit(-m)),
    ),
    "exponential": (lambda m: mpmath.exp(-m), lambda m: (np.exp(-m), -np.exp(-m), np.exp(-m))),
    "square": (lambda m: (1 - m) ** 2, lambda m: ((1 - m) ** 2, 2 * m - 2, 2 + 0 * m)),
    "squared-hinge": (
        lambda m: max(0, 1 - m) ** 2,
        lambda m: (np.maximum(0, 1 - m) ** 2, np.minimum(0, 2 * m - 2), 2.0 * (m < 1)),
    ),
}
LOSSES = (
    *SMOOTH_LOSSES,
    *HINGE_LOSSES,
    "hinge",
    "log",
    "cross-entropy",
    "perceptron",
    "zero-one",
    "sigmoid",
)
to_mpf_array = np.vectorize(mpmath.mpf, otypes=[object])


@dataclass
class FitCase:
    points: np.ndarray
    labels: np.ndarray
    options: dict

    @classmethod
    def from_seed(cls, seed):
        rng = np.random.default_rng(seed)
        loss = str(rng.choice(LOSSES))
        class_count = 3 if loss in JOINT_LOSSES or rng.random() < 0.15 else 2
        labels = np.arange(rng.integers(8, 16 if loss == "zero-one" else 30)) % class_count
        points = rng.normal(size=(len(labels), 2)) + labels[:, None] * rng.uniform(0, 2, 2)
        kind = rng.choice(["sentinel", "sentinel", "skewed", "heavy"])
        if kind == "skewed":
            points = np.exp(points * rng.uniform(1, 2.5))
        elif kind == "heavy":
            points /= rng.uniform(size=points.shape) ** rng.uniform(1, 2)
        points = points.round(2)
        if kind == "sentinel":
            sentinel = rng.choice([-1, 1]) * (10.0 ** rng.integers(3, 12) - 1)
            for row in rng.integers(len(labels), size=rng.choice([1, 1, 2])):
                points[row, [[0], [1], [0, 1]][rng.integers(3)]] = sentinel
        options = {
            "loss": loss,
            "features": str(rng.choice(["linear", *DEGREES])),
            "bias": bool(rng.random() < 0.85),
            "standardize": bool(rng.random() < 0.7),
        }
        if loss in (*SMOOTH_LOSSES, *HINGE_LOSSES, *JOINT_LOSSES) and rng.random() < 0.15:
            options["l1" if loss in HINGE_LOSSES else "l2"] = 10.0 ** -rng.integers(1, 5)
        return cls(points, labels, options)

    def build_margin_rows(self, shift, scale):
        """Return each subproblem's exact margin coefficients, by point and other class."""
        x, y = ((to_mpf_array(self.points.astype(str)) - shift) / scale).T
        terms = [x, y]
        for degree in range(2, DEGREES[self.options["features"]] + 1):
            terms += [*(x * term for term in terms[-degree:]), y * terms[-1]]
        features = np.array([*terms, 0 * x + self.options["bias"]]).T
        negated = -features
        class_count = int(self.labels.max()) + 1
        if self.options["loss"] not in JOINT_LOSSES:
            signs = [
                np.where(self.labels == class_index, 1, -1)
                for class_index in range(class_count == 2, class_count)
            ]
            return [
                np.where(class_signs[:, None] > 0, features, negated)[:, None]
                for class_signs in signs
            ]
        one_hot = np.eye(class_count, dtype=int)
        contrasts = (
            one_hot[self.labels, None] - one_hot[(self.labels[:, None] + [1, 2]) % class_count]
        )
        choices = negated[:, None, None], mpmath.mpf(0), features[:, None, None]
        return [np.choose(contrasts[..., None] + 1, choices).reshape(len(x), class_count - 1, -1)]

    def get_weight_mask(self, theta):
        """Return 1 for each weight in `theta` and 0 for each bias."""
        width = len(theta) // (3 if self.options["loss"] in JOINT_LOSSES else 1)
        return (np.arange(len(theta)) % width != width - 1) * 1.0

    def compute_objective(self, rows, theta):
        loss = self.options["loss"]
        margins = rows @ to_mpf_array(theta)
        if loss == "cross-entropy":
            losses = [
                mpmath.log1p(sum(mpmath.exp(-margin) for margin in point_margins))
                for point_margins in margins
            ]
        elif loss in HINGE_LOSSES:
            margins = margins.min(axis=1) if loss == "multiclass-hinge" else margins.ravel()
            losses = [max(0, 1 - margin) for margin in margins]
        else:
            losses = map(SMOOTH_LOSSES[loss][0], margins.ravel())
        weights = theta * self.get_weight_mask(theta)
        penalty = self.options.get("l2", 0) / 2 * weights @ weights
        return (
            float(sum(losses) / len(rows)) + penalty + self.options.get("l1", 0) * sum(abs(weights))
        )

    def solve_reference(self, rows):
        if self.options["loss"] in HINGE_LOSSES:
            return self.solve_linear_program(rows)
        return self.solve_with_newton(rows)

    def solve_linear_program(self, rows):
        point_count, other_class_count, parameter_count = rows.shape
        flat_rows = rows.reshape(-1, parameter_count)
        slacks = np.eye(point_count * other_class_count)
        if self.options["loss"] == "multiclass-hinge":
            slacks = np.eye(point_count).repeat(other_class_count, axis=0)
        row_scales = np.abs(flat_rows).max(axis=1, keepdims=True).clip(1) ** 0.5
        costs = np.tile(self.options.get("l1", 0) * self.get_weight_mask(flat_rows[0]), 2)
        costs = np.append(costs, np.full(slacks.shape[1], 1 / point_count))
        solution = linprog(
            costs, -np.hstack([flat_rows, -flat_rows, slacks]) / row_scales, -1 / row_scales
        ).x
        return (
            np.zeros(parameter_count)
            if solution is None
            else solution[:parameter_count] - solution[parameter_count : 2 * parameter_count]
        )

    def solve_with_newton(self, rows):
        theta = np.zeros(rows.shape[-1])
        ridge = self.options.get("l2", 0) * len(rows) * self.get_weight_mask(theta)

        def compute_derivatives(theta):
            margins = rows @ theta
            if self.options["loss"] == "cross-entropy":
                logits = np.pad(-margins, ((0, 0), (1, 0)))
                logit_jacobian = np.pad(-rows, ((0, 0), (1, 0), (0, 0)))
                probabilities = softmax(logits, axis=1)[..., None]
                derivatives = (probabilities * logit_jacobian).sum(axis=1, keepdims=True)
                values = logsumexp(logits, axis=1)
                point_factors = probabilities**0.5 * (logit_jacobian - derivatives)
            else:
                values, derivatives, second_derivatives = SMOOTH_LOSSES[self.options["loss"]][1](
                    margins[..., None]
                )
                derivatives = derivatives * rows
                point_factors = second_derivatives**0.5 * rows
            hessian_factor = np.vstack([point_factors.reshape(-1, len(theta)), np.diag(ridge**0.5)])
            return (
                values.sum() + ridge @ theta**2 / 2,
                derivatives.sum((0, 1)) + ridge * theta,
                hessian_factor,
            )

        value, gradient, hessian_factor = compute_derivatives(theta)
        for _ in range(70):
            scales = np.abs(hessian_factor).max(axis=0).clip(1e-100)
            inverse = np.linalg.pinv(hessian_factor / scales, 1e-13) / scales[:, None]
            step = -inverse @ (gradient @ inverse)
            for step_size in 0.5 ** np.arange(12):
                candidate = compute_derivatives(theta + step_size * step)
                if candidate[0] <= value:
                    break
            if not candidate[0] < value - 1e-15:
                break
            theta = theta + step_size * step
            (value, gradient, hessian_factor) = candidate
        return theta


def compute_tangent_plane(loss, lower, upper):
    """Return the gradient and intercept of a lower bound on the loss, affine in the margins."""
    if loss == "cross-entropy":
        probabilities = softmax(np.append(0, -lower))
        return -probabilities[1:].round(40), entr(probabilities).sum()
    if loss in HINGE_LOSSES:
        is_active = lower < 1
        if loss == "multiclass-hinge":
            is_active &= np.arange(len(lower)) == lower.argmin()
        return -1.0 * is_active, float(is_active.sum())
    tangent_margin = (upper if loss == "square" and upper + lower > 2 else lower).clip(-30, 30)
    value, derivative, _ = SMOOTH_LOSSES[loss][1](tangent_margin)
    return derivative, (value - derivative * tangent_margin).item()


def compute_float64_lower_bound(rows, loss, l1):
    """Return a lower bound on J, given a relative error of `ROUNDING_ERROR` in each margin term.

    A lower J requires cancellation beyond float64 precision. The variables are the positive and
    negative parts of θ, then each point's loss. The simplex method proposes multipliers for the
    tangent planes, and the final assertion verifies their dual feasibility.
    """
    with localcontext(prec=DECIMAL_PRECISION):
        signed_rows = to_decimal_array(
            np.concatenate([rows, -rows], axis=-1).astype(str).astype(object)
        )
        lower, upper = (
            signed_rows + sign * Decimal(ROUNDING_ERROR) * np.abs(signed_rows) for sign in (-1, 1)
        )
        parameter_count = signed_rows.shape[-1]
        unit_vectors = to_decimal_array(np.eye(len(rows)))
        costs = np.tile(l1, 2) + 1e-60 * np.sqrt(np.arange(parameter_count) + 2)
        program = DualSimplex(to_decimal_array(np.append(costs, np.full(len(rows), 1 / len(rows)))))
        for _ in range(300):
            previous_pivot_count = program.pivot_count
            for lower_rows, upper_rows, unit_vector in zip(lower, upper, unit_vectors, strict=True):
                split_theta = program.vertex[:parameter_count]
                derivatives, intercept = compute_tangent_plane(
                    loss,
                    (lower_rows @ split_theta).astype(float),
                    (upper_rows @ split_theta).astype(float),
                )
                gradient = to_decimal_array(derivatives) @ np.where(
                    derivatives[:, None] > 0, upper_rows, lower_rows
                )
                row = np.append(-gradient, unit_vector)
                if row @ program.vertex < intercept - 3e-6:
                    program.add_constraint(row, Decimal(intercept))
            if program.pivot_count == previous_pivot_count:
                break
        planes, intercepts = map(np.array, zip(*program.active_constraints, strict=True))
        multipliers = np.maximum(program.duals, 0)
        assert (multipliers @ planes - program.cost).max() < 1e-70
        return float(multipliers @ intercepts)


def is_separable(rows):
    """Return whether a linear program finds a separating hyperplane that mpmath confirms."""
    exact_rows = rows.reshape(-1, rows.shape[-1])
    flat_rows = exact_rows.astype(float)
    flat_rows /= np.abs(flat_rows).max(axis=1, keepdims=True).clip(1e-300)
    solution = linprog(
        0 * flat_rows[0], -flat_rows, -np.ones(len(flat_rows)), bounds=(None, None)
    ).x
    return solution is not None and (exact_rows @ to_mpf_array(solution)).min() > 0


def has_exact_recession_direction(rows):
    """Return whether no combination of `rows` with coefficients >= 1 is 0 (simplex, phase 1)."""
    flat_rows = rows.reshape(-1, rows.shape[-1]).T
    tableau = np.column_stack([flat_rows, -flat_rows.sum(axis=1)])
    tableau *= np.where(tableau[:, -1:] < 0, -1, 1)
    is_artificial = np.ones(len(tableau), bool)
    while is_artificial.any():
        reduced_costs = tableau[is_artificial, :-1].sum(axis=0)
        if not reduced_costs.max() > 1e-70:
            break
        column = reduced_costs.argmax()
        candidate_rows = np.flatnonzero(tableau[:, column] > 1e-75)
        row = candidate_rows[
            (tableau[candidate_rows, -1] / tableau[candidate_rows, column]).argmin()
        ]
        pivot = tableau[row] / tableau[row, column]
        tableau -= np.outer(tableau[:, column], pivot)
        tableau[row] = pivot
        is_artificial[row] = False
    return tableau[is_artificial, -1].sum() > 1e-70


def compute_min_error_rate(rows):
    """Return the minimum error rate over perturbed boundaries through each pair of points."""
    rows = rows[:, 0]
    thetas = []
    for first, second in combinations([*rows, np.array([0, 0, 1])], 2):
        vertex = np.cross(first, second)
        perturbations = np.cross(second, vertex), np.cross(vertex, first)
        thetas += [
            sign * vertex + 1e-40 * (perturbations[0] + perturbations[1]) for sign in (1, -1)
        ]
    return (np.array(thetas) @ rows.T <= 0).sum(axis=1).min() / len(rows)


@mpmath.workdps(150)
@np.errstate(all="ignore")
def check_fit(seed, optimizer="exact"):
    """Return the status, the outcome (MISSED_MINIMUM, BEYOND_FLOAT64 or "") and false claims."""
    case = FitCase.from_seed(seed)
    options = case.options
    points = case.points
    loss = case.options["loss"]
    fit = lossexplorer.fit(points, case.labels, optimizer=optimizer, **options)
    scaler = (points.mean(axis=0) * options["bias"], points.std(axis=0))
    scaler = scaler if options["standardize"] else (0, 1)
    training_problems = case.build_margin_rows(
        *((0, 1) if options["features"] == "linear" else scaler)
    )
    thetas = np.column_stack([np.atleast_2d(fit.weights), np.atleast_1d(fit.bias)])
    thetas = thetas.reshape(len(training_problems), -1)
    is_regularized = "l1" in options or "l2" in options
    median = np.median(points, axis=0) * options["bias"]
    robust_scaler = median, np.median(np.abs(points - median), axis=0).clip(0.01)
    problems = case.build_margin_rows(*(scaler if is_regularized else robust_scaler))

    is_missed = False
    is_beyond_float64 = False
    false_claims = []
    if not options["bias"] and np.any(fit.bias):
        false_claims.append("the bias is not 0")
    is_separated = [
        (rows @ to_mpf_array(theta)).min() > 0
        for rows, theta in zip(training_problems, thetas, strict=True)
    ]
    if loss in (*SMOOTH_LOSSES, *HINGE_LOSSES, *JOINT_LOSSES):
        # A separating theta represents an unattained infimum, so its J is not compared.
        is_unattained = np.array(is_separated) & (
            loss in UNATTAINED_INFIMUM_LOSSES and not is_regularized
        )
        reference_value = sum(
            case.compute_objective(training_rows, theta)
            if skip
            else case.compute_objective(rows, case.solve_reference(rows.astype(float)))
            for training_rows, theta, rows, skip in zip(
                training_problems, thetas, problems, is_unattained, strict=True
            )
        )
        is_missed = fit.objective > reference_value + TOLERANCE and not is_unattained.all()
        if is_missed and "l2" not in options:
            l1 = options.get("l1", 0) * case.get_weight_mask(thetas[0])
            is_beyond_float64 = fit.objective <= TOLERANCE + sum(
                case.compute_objective(training_rows, theta)
                if skip
                else compute_float64_lower_bound(training_rows, loss, l1)
                for training_rows, theta, skip in zip(
                    training_problems, thetas, is_unattained, strict=True
                )
            )
        if not is_regularized and fit.status != "best_found" and not is_unattained.all():
            value = sum(map(case.compute_objective, training_problems, thetas, strict=False))
            if abs(value - fit.objective) > TOLERANCE:
                false_claims.append(f"the returned theta has J = {value}, not {fit.objective}")
    elif loss == "zero-one" and options["features"] == "linear":
        is_missed = fit.objective > sum(map(compute_min_error_rate, problems)) + 1e-9
    elif loss != "sigmoid" and not all(is_separated):
        is_missed = all(map(is_separable, problems))
        is_beyond_float64 = is_missed and all(
            separates
            or compute_float64_lower_bound(training_rows, "hinge", 0 * thetas[0]) > TOLERANCE
            for training_rows, separates in zip(training_problems, is_separated, strict=True)
        )
        if fit.status == "optimal":
            false_claims.append("the returned theta misclassifies points")
    if is_missed and fit.status != "best_found":
        false_claims.append(f"the reference solution has J below {fit.objective}")
    if loss in UNATTAINED_INFIMUM_LOSSES and fit.status != "best_found":
        has_no_minimum = not is_regularized and (
            any(is_separated) or any(map(has_exact_recession_direction, problems))
        )
        if has_no_minimum != (fit.status == "no_minimum"):
            false_claims.append("there is no minimum" if has_no_minimum else "there is a minimum")
    if is_beyond_float64:
        return fit.status, BEYOND_FLOAT64, false_claims
    return fit.status, MISSED_MINIMUM if is_missed else "", false_claims


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--optimizer", choices=["exact", "auto"], default="exact")
    arguments = parser.parse_args()
    counts = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        status, outcome, false_claims = check_fit(seed, arguments.optimizer)
        case = FitCase.from_seed(seed)
        is_convex = case.options["loss"] not in ("zero-one", "sigmoid")
        counts.update({status: 1, "false_claims": bool(false_claims)})
        counts.update(
            {category: outcome == category for category in (MISSED_MINIMUM, BEYOND_FLOAT64)}
        )
        counts["best_found, though convex"] += is_convex and status == "best_found"
        if false_claims or outcome or (is_convex and status == "best_found"):
            magnitude_text = f"largest value {np.abs(case.points).max():.0e}"
            print(seed, status, outcome, false_claims, magnitude_text, case.options, flush=True)
    print(dict(counts))
    return bool(counts["false_claims"] or counts[MISSED_MINIMUM])


if __name__ == "__main__":
    sys.exit(main())
