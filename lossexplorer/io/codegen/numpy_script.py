"""Generate a NumPy script that reproduces a fit, or else evaluates its parameters and says why."""

import math
import textwrap
from copy import replace

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.features.feature_map import CubicFeatureMap, RbfFeatureMap, StumpFeatureMap
from lossexplorer.core.losses.margin import HingeLoss
from lossexplorer.core.losses.softmax import SoftmaxBrierLoss, SoftmaxLoss
from lossexplorer.core.losses.strategy import MulticlassStrategy
from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.algorithm import AlgorithmKind
from lossexplorer.experiment.design_matrix import compute_initial_theta
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run
from lossexplorer.io.codegen.loss_expressions import generate_loss_expressions
from lossexplorer.io.codegen.torch_script import generate_torch_script
from lossexplorer.io.csv_export import escape_csv_cell

MAX_INLINE_POINTS = 2000  # a larger data set is read from the exported CSV
MAX_REPLAY_STEPS = 3000  # the longest run that is replayed to verify a warm start
_COMMENT_WIDTH = 98  # characters
_ARRAY_LITERAL_WIDTH = 76  # characters

# Code for the margins m and for G = ∂loss/∂S, where S and G have shape (n_samples, n_scores).
_BINARY_SCORE_GRADIENT_CODE = "m = y[rows, None] * S\nG = y[rows, None] * loss_derivative(m)"
_SCORE_GRADIENT_CODE = frozendict(
    {
        MulticlassStrategy.ONE_VS_REST: "m = np.where(is_true, S, -S)  # one-vs-rest\n"
        "G = np.where(is_true, 1, -1) * loss_derivative(m)",
        MulticlassStrategy.SOFTMAX: "others = np.where(is_true, -np.inf, S)\n"
        "m = S[is_true][:, None] - logsumexp(others, axis=1, keepdims=True)\n"
        "G = loss_derivative(m) * (is_true - softmax(others, axis=1))",
        MulticlassStrategy.CRAMMER_SINGER: "others = np.where(is_true, -np.inf, S)\n"
        "best = others == others.max(axis=1, keepdims=True)\n"
        "m = S[is_true][:, None] - others.max(axis=1, keepdims=True)\n"
        "G = loss_derivative(m) * (is_true - best / best.sum(axis=1, keepdims=True))",
        MulticlassStrategy.WESTON_WATKINS: (
            "m = np.where(is_true, np.inf, S[is_true][:, None] - S)\n"
            "G = is_true * loss_derivative(m).sum(axis=1, keepdims=True) - loss_derivative(m)"
        ),
    }
)
_SMOOTHED_MAXIMUM_GRADIENT_CODE = (
    "others = np.where(is_true, -np.inf, S) / t\n"
    "m = S[is_true][:, None] - t * logsumexp(others, axis=1, keepdims=True)\n"
    "G = loss_derivative(m) * (is_true - softmax(others, axis=1))"
)
_SMOOTHED_HINGE_CODE = ("t * np.logaddexp(0, (1 - m) / t)", "-expit((1 - m) / t)")
_GRADIENT_DESCENT_CODE = "theta = theta - learning_rate * g"
_UPDATE_RULE_CODE = frozendict(
    {
        AlgorithmKind.GRADIENT_DESCENT: _GRADIENT_DESCENT_CODE,
        AlgorithmKind.SGD: _GRADIENT_DESCENT_CODE,
        AlgorithmKind.MOMENTUM: "v = 0.9 * v + g\ntheta = theta - learning_rate * v",
        AlgorithmKind.ADAM: "u, v = 0.9 * u + 0.1 * g, 0.999 * v + 0.001 * g**2\n"
        "d = u / (1 - 0.9 ** (step + 1)) / (np.sqrt(v / (1 - 0.999 ** (step + 1))) + 1e-8)\n"
        "theta = theta - learning_rate * d",
        AlgorithmKind.NEWTON: "H += np.diag(l2 * is_weight)\n"
        "theta = theta - learning_rate * np.linalg.lstsq(H, g, rcond=None)[0]",
    }
)
_BUFFER_INITIALIZATION_CODE = frozendict(
    {AlgorithmKind.MOMENTUM: "v = 0\n", AlgorithmKind.ADAM: "u = v = 0\n"}
)
_MARGIN_HESSIAN_CODE = """\
m = {signs} * (Phi @ theta.reshape(K, -1).T)
curvature = (loss_derivative(m + 1e-6) - loss_derivative(m - 1e-6)) / 2e-6
H = block_diag(*(Phi.T * (weight * c / weight.sum()) @ Phi for c in curvature.T))
"""
_SOFTMAX_HESSIAN_CODE = """\
P = softmax(Phi @ theta.reshape(K, -1).T, axis=1)
curvature = P[:, :, None] * (np.eye(K) - P[:, None]) * (weight / weight.sum())[:, None, None]
H = np.einsum("nkl,ni,nj->kilj", curvature, Phi, Phi).reshape(len(g), -1)
"""
_BRIER_HESSIAN_CODE = """\
P = softmax(Phi @ theta.reshape(K, -1).T, axis=1)
dP = P[:, :, None] * (np.eye(K) - P[:, None])
G = np.einsum("nkl,nl->nk", dP, P - Y)[:, :, None]
curvature = dP @ dP + G * np.eye(K) - G * P[:, None] - P[:, :, None] * G.transpose(0, 2, 1)
H = np.einsum("n,nkl,ni,nj->kilj", weight / weight.sum(), curvature, Phi, Phi).reshape(len(g), -1)
"""
_SCIPY_IMPORTS = frozendict(
    {
        "scipy.linalg": ("block_diag",),
        "scipy.optimize": ("minimize",),
        "scipy.special": ("expit", "logsumexp", "softmax"),
    }
)


def generate_python_script(frame: Frame) -> str:
    """Return a standalone script for `frame`, whose data must contain at least two classes."""
    scene = frame.scene
    can_replay = _can_replay_steps(frame)
    if scene.model.network:
        theta_code = _format_array_literal(_get_initial_theta(frame) if can_replay else frame.theta)
        return generate_torch_script(
            frame, _generate_data_code(frame), theta_code, replay_steps=can_replay
        )
    irreproducible_reason = None if can_replay else _find_irreproducible_reason(frame)
    is_smoothed = (
        not can_replay
        and not irreproducible_reason
        and (not scene.loss.is_smooth or frame.objective.l1 > 0)
    )
    if irreproducible_reason:
        note = (
            "This evaluates Loss Explorer's parameters, and does not repeat the fit: "
            f"{irreproducible_reason}."
        )
        fit_code = f"theta = app_theta\nprint({note!r})"
    elif can_replay:
        note = f"This repeats Loss Explorer's steps: {scene.algorithm.optimizer.name}."
        fit_code = _generate_training_loop(frame)
    else:
        note = "This repeats Loss Explorer's fit, by minimizing the same objective."
        fit_code = _generate_minimize_code(is_smoothed=is_smoothed)
    app_theta_code = (
        f"app_theta = np.array({_format_array_literal(frame.theta)})  # Loss Explorer's parameters"
    )
    sections = [
        _generate_data_code(frame),
        _generate_features_code(frame),
        _generate_objective_code(frame, is_smoothed=is_smoothed),
        app_theta_code,
        fit_code,
    ]
    body = "\n\n".join(
        [*sections, _generate_report_code(frame, compare_with_app=not irreproducible_reason)]
    )
    imports = ["import csv"] if len(scene.data) > MAX_INLINE_POINTS else []
    imports.append("import numpy as np")
    for module, names in _SCIPY_IMPORTS.items():
        # Skip the data and feature sections: a class name there could look like a call.
        used_names = [
            name for name in names if any(f"{name}(" in section for section in sections[2:])
        ]
        if used_names:
            imports.append(f"from {module} import {', '.join(used_names)}")
    heading = textwrap.fill(note, _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")
    return "\n".join([heading, *imports, "", body, ""])


def _get_initial_theta(frame: Frame) -> Array:
    scene = frame.scene
    return (
        compute_initial_theta(scene, frame.train_split)
        if scene.warm_start_theta is None
        else scene.warm_start_theta
    )


def _can_replay_steps(frame: Frame) -> bool:
    """Return whether a script can reach `frame.theta` by repeating the optimizer's steps."""
    scene = frame.scene
    state = frame.state
    if scene.algorithm.kind not in _UPDATE_RULE_CODE or state.step != state.steps_since_data_change:
        return False
    if state.status == SolverStatus.DIVERGED:
        return False
    if not np.isfinite(frame.objective.compute_value(_get_initial_theta(frame))):
        return False
    if scene.warm_start_theta is None:
        return True
    # The frame may predate an edit of the data, so verify it by replaying the run.
    if state.step > MAX_REPLAY_STEPS or len(scene.data) > MAX_INLINE_POINTS:
        return False
    run = Run(replace(scene, test_data=None).with_settings(steps=state.step))
    return bool(np.array_equal(run.run_to_completion().theta, frame.theta))


def _find_irreproducible_reason(frame: Frame) -> str | None:
    """Return why minimizing the objective would not give `frame.theta`, or None if it would."""
    scene = frame.scene
    status = frame.state.status
    loss = scene.loss
    is_unfinished = status in (None, SolverStatus.STOPPED)
    is_hinge = isinstance(loss, HingeLoss)  # the script smooths its kink
    reasons = {
        "training diverged": status == SolverStatus.DIVERGED,
        "AdaBoost's rounds are too long for a short script": scene.algorithm.is_boosting,
        "the steps that led here cannot be reproduced": is_unfinished
        and scene.algorithm.uses_learning_rate,
        "training had not finished": is_unfinished,
        "the loss is not convex, and the parameters came from a search": not loss.is_convex,
        "theta = 0 always minimizes the perceptron loss": loss.is_scale_invariant,
        "the objective has no minimum": status == SolverStatus.NO_MINIMUM,
        "the parameters are not proved to be optimal": status != SolverStatus.OPTIMAL,
        "the minimizer is not unique": not frame.evaluation.error_count
        and loss.flat_from_margin is not None
        and not frame.objective.is_regularized,
        "the loss has non-differentiable points, which need a special solver": not (
            loss.is_smooth or is_hinge
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _format_array_literal(values: Array | IntArray) -> str:
    return "\n    ".join(
        textwrap.wrap(repr(values.tolist()), _ARRAY_LITERAL_WIDTH, break_on_hyphens=False)
    )


def _generate_data_code(frame: Frame) -> str:
    """Return code that defines the data. User-supplied names appear only as ASCII literals."""
    data = frame.scene.data
    names = [data.class_names[label] for label in frame.scene.model.classes]
    names_code = f"columns = {list(data.feature_names)!a}\nclasses = {names!a}\n"
    if len(data) > MAX_INLINE_POINTS:
        escaped_names = [escape_csv_cell(name) for name in names]
        return names_code + (
            "# Too many points to list: export them from Loss Explorer as points.csv.\n"
            'with open("points.csv", encoding="utf-8-sig", newline="") as file:\n'
            '    table = [row for row in csv.reader(file) if row[-1] == "train"]\n'
            "X = np.array([row[:2] for row in table], float)\n"
            f"label = np.array([{escaped_names!a}.index(row[2]) for row in table])"
        )
    return names_code + (
        f"X = np.array({_format_array_literal(data.points.ravel())}).reshape(-1, 2)\n"
        f"label = np.array({_format_array_literal(frame.train_split.class_indices)})"
    )


def _generate_features_code(frame: Frame) -> str:
    scene = frame.scene
    scaler = scene.scaler
    feature_map = scene.model.feature_map
    lines = [
        f"shift, scale = np.array({list(scaler.shift)}), np.array({list(scaler.scale)})",
        "a, b = ((X - shift) / scale).T",
    ]
    terms = "a, b"
    if not feature_map.is_identity:
        terms += ", a**2, a * b, b**2"
    if isinstance(feature_map, CubicFeatureMap):
        terms += ", a**3, a**2 * b, a * b**2, b**3"
    if isinstance(feature_map, RbfFeatureMap):
        center_x, center_y = feature_map.center
        half_width, half_height = feature_map.half_extent
        lines += [
            f"a, b, grid = (a - {center_x}) / {half_width}, (b - {center_y}) / {half_height}, "
            "np.linspace(-1, 1, 5)",
            "rbf = [np.exp(-2 * ((a - i) ** 2 + (b - j) ** 2)) for i in grid for j in grid]",
        ]
        terms = "*rbf"
    elif isinstance(feature_map, StumpFeatureMap):
        for axis, thresholds in zip("ab", feature_map.thresholds, strict=True):
            lines.append(f"{axis}_thresholds = {_format_array_literal(np.array(thresholds))}")
        terms = (
            "*(np.where(x > t, 1, -1) "
            "for x, ts in ((a, a_thresholds), (b, b_thresholds)) for t in ts)"
        )
    bias_function = "ones" if scene.settings.bias else "zeros"
    class_weights = scene.compute_model_class_weights()
    score_count = scene.model.score_count
    lines += [
        f"Phi = np.column_stack([{terms}, np.{bias_function}(len(X))])",
        f"weight = np.array({class_weights.tolist()})[label]  # class weights",
        f"K, l2, l1 = {score_count}, {frame.objective.l2}, {frame.objective.l1}"
        "  # scores per point; regularization",
        "is_weight = np.tile([1] * (Phi.shape[1] - 1) + [0], K)  # biases are not regularized",
        "y = 2 * label - 1" if score_count == 1 else "Y = label[:, None] == np.arange(K)",
    ]
    return "\n".join(lines)


def _generate_objective_code(frame: Frame, *, is_smoothed: bool) -> str:
    loss = frame.scene.loss
    is_binary = frame.scene.model.score_count == 1
    if isinstance(loss, SoftmaxLoss):
        loss_code = f"# The {loss.display_name} loss\n"
        gradient_code = loss.python_source
        sample_loss_code = "losses"
    else:
        value, derivative = (
            _SMOOTHED_HINGE_CODE
            if is_smoothed and not loss.is_smooth
            else generate_loss_expressions(loss)
        )
        loss_code = f"def loss(m):  # {loss.display_name}\n    return {value}\n\n"
        loss_code += f"def loss_derivative(m):\n    return {derivative}\n\n"
        if is_binary:
            gradient_code = _BINARY_SCORE_GRADIENT_CODE
        elif is_smoothed and loss.strategy.uses_hard_maximum:
            gradient_code = _SMOOTHED_MAXIMUM_GRADIENT_CODE
        else:
            gradient_code = _SCORE_GRADIENT_CODE[loss.strategy]
        sample_loss_code = "loss(m).sum(axis=1)"
    l1_term = ""
    l1_gradient_term = ""
    if frame.objective.l1 > 0:
        l1_term = " + l1 * np.hypot(w, t).sum()" if is_smoothed else " + l1 * abs(w).sum()"
        l1_gradient_term = " + l1 * w / np.hypot(w, t)" if is_smoothed else " + l1 * np.sign(w)"
    body = [
        "S = Phi[rows] @ theta.reshape(K, -1).T",
        *([] if is_binary else ["is_true = Y[rows]"]),
        gradient_code,
        "sample_weight, w = weight[rows] / weight[rows].sum(), is_weight * theta",
        f"J = sample_weight @ {sample_loss_code} + l2 / 2 * w @ w{l1_term}",
        f"return J, (G.T * sample_weight @ Phi[rows]).ravel() + l2 * w{l1_gradient_term}",
    ]
    return (
        f"{loss_code}def objective(theta, rows=slice(None)):  # J and its gradient\n"
        + textwrap.indent("\n".join(body), "    ")
    )


def _generate_minimize_code(*, is_smoothed: bool) -> str:
    call = 'theta = minimize(objective, theta, jac=True, options={"gtol": 1e-12}).x'
    if is_smoothed:
        call = f"for t in np.logspace(0, -9, 19):  # smoothing width, decreasing\n    {call}"
    return f"theta = np.zeros(len(is_weight))\n{call}"


def _generate_training_loop(frame: Frame) -> str:
    scene = frame.scene
    algorithm = scene.algorithm
    batch_size = algorithm.batch_size
    body = "g = objective(theta)[1]\n"
    if batch_size is not None and batch_size < len(scene.data):
        batch_count = math.ceil(len(scene.data) / batch_size)
        body = (
            f"epoch, k = divmod(step, {batch_count})\n"
            f"order = np.random.default_rng([{scene.settings.seed}, epoch]).permutation(len(X))\n"
            "g = objective(theta, "
            f"np.sort(order[k * {batch_size} :][:{batch_size}]))[1]\n"
        )
    if algorithm.kind is AlgorithmKind.NEWTON:
        signs = "y[:, None]" if scene.model.score_count == 1 else "np.where(Y, 1, -1)"
        multiclass_hessian_code = (
            _BRIER_HESSIAN_CODE
            if isinstance(scene.loss, SoftmaxBrierLoss)
            else _SOFTMAX_HESSIAN_CODE
        )
        body += (
            multiclass_hessian_code
            if scene.loss.strategy.is_joint
            else _MARGIN_HESSIAN_CODE.format(signs=signs)
        )
    buffer_code = _BUFFER_INITIALIZATION_CODE.get(algorithm.kind, "")
    initial_theta = _format_array_literal(_get_initial_theta(frame))
    return (
        f"theta = np.array({initial_theta})\n"
        f"learning_rate = {algorithm.learning_rate}\n{buffer_code}"
        f"for step in range({frame.state.step}):\n"
        + textwrap.indent(body + _UPDATE_RULE_CODE[algorithm.kind], "    ")
    )


def _generate_report_code(frame: Frame, *, compare_with_app: bool) -> str:
    lines = ["W, bias = theta.reshape(K, -1)[:, :-1], theta.reshape(K, -1)[:, -1]"]
    if frame.scene.model.feature_map.is_identity:
        lines.append("W, bias = W / scale, bias - W / scale @ shift  # in the units of the columns")
    lines += [
        'print("columns:", ascii(columns), "classes:", ascii(classes))',
        'print("weights:", W.squeeze().tolist())',
        'print("bias:", bias.squeeze().tolist())',
        'print("objective:", objective(theta)[0])',
    ]
    if compare_with_app:
        lines += [
            "# If the minimizer is not unique, the two solutions can differ.",
            'print("largest difference from Loss Explorer:", abs(theta - app_theta).max())',
        ]
    return "\n".join(lines)
