"""Every status message and step description of a run, checked against `status_claims`."""

import ast
import re
from copy import replace
from pathlib import Path

import numpy as np
import pytest

from lossexplorer.core import optimizers
from lossexplorer.core.optimizers.trust_region_newton import LARGE_SAMPLE_COUNT
from lossexplorer.experiment.run import Run
from lossexplorer.text import status_message, step_trace
from tests.support.ill_conditioned_fits import FitCase
from tests.support.status_claims import OFFSET_HINGE, ClaimContext, assert_claims_hold

NOISE = np.random.default_rng(3).normal(size=(12, 2)).round(2)
BINARY_LABELS = np.arange(12) % 3 // 2
THREE_CLASS_LABELS = np.arange(12) % 3
DATASETS = {
    "two overlapping": (NOISE + 0.3 * BINARY_LABELS[:, None], BINARY_LABELS),
    "two separable": (NOISE / 2 + 4 * BINARY_LABELS[:, None] - 2, BINARY_LABELS),
    "three overlapping": (NOISE, THREE_CLASS_LABELS),
    "three separable": (NOISE / 2 + 5 * np.eye(3)[THREE_CLASS_LABELS, :2] - 2, THREE_CLASS_LABELS),
    "xor": ([(-1, -1), (1, 1), (-1, 1), (1, -1)], [0, 0, 1, 1]),
    "vertical boundary": (
        [(-1, -1), (-1, 1), (1, -1), (1, 1), (0.5, 0), (-0.5, 0)],
        [0, 0, 1, 1, 0, 1],
    ),
    "touching": ([(-1, 0), (0, 1), (0, 1), (1, 0)], [0, 0, 1, 1]),
    "collinear": ([(0, 0), (1, 2), (2, 4), (3, 6)], [0, 1, 0, 1]),
    "tied": ([(x, y) for y in (-1, 1) for x in (0, 1, 1, 6, 3, 5, 5, 7)], 2 * ([0] * 4 + [1] * 4)),
    "narrow": ([(-3, 0), (0, 1e-4), (3, 0), (0, 1)], [0, 1, 0, 1]),
    "offset": (NOISE + 90, BINARY_LABELS),
    "one positive": (
        [(0, 0), (1, 1), (2, 2), (1, 1), (0, 0), (2, 2), (1, 1)],
        [0, 0, 0, 1, 0, 0, 0],
    ),
    "triangle": ([(-2, 0), (2, 0), (0, 2)], [0, 1, 2]),
    "one class": ([(0, 0)], [0]),
}
MODELS = ({}, {"bias": False}, {"features": "quadratic"}, {"class_weight": "balanced"})
SCENARIOS = [
    *(
        (name, {"loss": loss, "optimizer": "exact", **model})
        for name in ("two overlapping", "two separable", "three overlapping", "three separable")
        for loss in ("zero-one", "hinge", "log", "square")
        for model in MODELS
        if loss != "zero-one" or ("features" not in model and "three" not in name)
    ),
    *(
        (name, {"loss": loss})
        for name in ("two overlapping", "two separable", "three separable")
        for loss in ("zero-one", "perceptron", "hinge", "log")
    ),
    *(
        (name, {"loss": loss, "optimizer": "exact"})
        for name in ("three overlapping", "three separable")
        for loss in ("cross-entropy", "multiclass-hinge", "weston-watkins")
    ),
    ("empty", {}),
    ("one class", {}),
    ("xor", {"optimizer": "exact"}),
    ("xor", {"optimizer": "exact", "features": "rbf"}),
    ("xor", {"optimizer": "exact", "features": "quadratic", "bias": False}),
    ("touching", {"optimizer": "exact"}),
    ("vertical boundary", {}),
    ("collinear", {}),
    ("tied", {"loss": "hinge"}),
    ("narrow", {"loss": "perceptron"}),
    ("offset", {"steps": 2}),
    ("offset", {"loss": "perceptron", "steps": 2}),
    ("three overlapping", {"loss": "perceptron", "bias": False, "optimizer": "exact"}),
    ("two overlapping", {"loss": "ramp"}),
    ("two overlapping", {"l2": 0.1, "optimizer": "exact"}),
    ("two overlapping", {"loss": "zero-one", "bias": False}),
    ("two overlapping", {"loss": "zero-one", "optimizer": "gd"}),
    ("two overlapping", {"loss": "zero-one", "optimizer": "adam"}),
    ("two overlapping", {"loss": "zero-one", "warm_start": (1, 1, 1), "steps": 2}),
    ("two overlapping", {"loss": "perceptron", "warm_start": (1, 1, 1), "steps": 2}),
    ("two overlapping", {"loss": "exponential", "warm_start": (900, 900, 1), "steps": 2}),
    ("two overlapping", {"warm_start": (0, 0, 1), "steps": 1}),
    ("two separable", {"loss": "hinge", "warm_start": (5, 5, 1)}),
    ("two overlapping", {"loss": "exponential", "features": "stumps", "steps": 3}),
    ("one positive", {"loss": "exponential", "features": "stumps", "steps": 3}),
    ("two separable", {"loss": "exponential", "features": "stumps"}),
    ("three separable", {"loss": "exponential", "features": "stumps", "steps": 3}),
    ("triangle", {"loss": "exponential", "features": "stumps"}),
    ("two separable", {"loss": OFFSET_HINGE, "optimizer": "exact"}),
    (
        "two overlapping",
        {"loss": "exponential", "optimizer": "gd", "warm_start": (900, 900, 1), "steps": 1},
    ),
    ("two overlapping", {"features": "network", "steps": 2}),
    ("two overlapping", {"optimizer": "momentum", "steps": 1}),
    ("two overlapping", {"optimizer": "newton", "steps": 1}),
    ("two overlapping", {"optimizer": "sgd", "batch": 3, "steps": 2}),
    ("two overlapping", {"optimizer": "gd", "rate": 20, "steps": 9}),
    ("two overlapping", {"loss": "square", "optimizer": "gd", "rate": 50}),
    ("two overlapping", {"loss": "perceptron", "optimizer": "gd", "steps": 2}),
    ("two separable", {"optimizer": "gd", "steps": 2}),
    ("overlap", {"size": LARGE_SAMPLE_COUNT + 1, "loss": "ramp", "steps": 1}),
    ("overlap", {"size": 300, "loss": "zero-one", "steps": 1}),
    ("overlap", {"has_test_split": True, "loss": "ramp", "steps": 1}),
    ("moons", {"loss": "zero-one", "features": "quadratic"}),
    ("overlap", {"loss": "ramp", "warm_start": (1, 1, 1)}),
    (165, {}),  # An integer is the seed of an ill-conditioned FitCase.
    (422, {}),
    (428, {}),
    (517, {}),
    (731, {}),
]


def build_scenario_scene(make_scene, name, options):
    options = dict(options)
    warm_start = options.pop("warm_start", None)
    has_test_split = options.pop("has_test_split", False)
    if isinstance(name, int):
        case = FitCase.from_seed(name)
        del case.options["standardize"]
        scene = make_scene(case.points, case.labels, **case.options)
        return scene.with_table(scene.data, "ill-conditioned")
    scene = make_scene(*DATASETS.get(name, [name]), **options)
    scene = scene.with_test_split(generate_new=True) if has_test_split else scene
    return replace(scene, warm_start_theta=np.array(warm_start, float)) if warm_start else scene


def collect_messages(make_scene, index):
    """Return each message of scenario `index` that differs beyond numbers, with its context."""
    run = Run(build_scenario_scene(make_scene, *SCENARIOS[index]))
    messages = {}
    # Claims about the minimum are slow to check, so large datasets omit the reference solution.
    reference_solution = (
        run.get_reference_solution()
        if run.scene.is_trainable and len(run.objective) < 100
        else None
    )
    while True:
        frame = run.latest_frame
        trace = run.latest_frame.state.trace
        texts = [
            status_message.format_status_message(
                frame, reference_solution, is_playing, frame.state.step % 2
            )
            for is_playing in (False, True)
        ]
        texts += [step_trace.describe_step(trace)] if trace else []
        for text in texts:
            messages.setdefault(re.sub(r"[\d.,e+−-]*\d", "", text), (text, frame))
        if run.is_finished:
            return [(text, ClaimContext(run, frame)) for text, frame in messages.values()]
        run.advance_step()


@pytest.mark.parametrize("index", range(len(SCENARIOS)), ids=map(str, SCENARIOS))
def test_all_run_messages_are_true(make_scene, index):
    for text, context in collect_messages(make_scene, index):
        assert_claims_hold(text, context)


def extract_phrases(path):
    """Return the multi-word string literals in the file at `path`, excluding docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = (
        constant.value
        for constant in nodes
        if isinstance(constant, ast.Constant) and constant not in docstrings
    )
    templates = (text for text in texts if isinstance(text, str))
    literals = (literal for text in templates for literal in re.split(r"\{\w+(?::,)?\}", text))
    return {literal for literal in literals if re.search(r"\w\w \w\w", literal)}


def test_scenarios_cover_all_message_literals(make_scene):
    messages = "\n".join(
        text for index in range(len(SCENARIOS)) for text, _ in collect_messages(make_scene, index)
    )
    paths = (
        Path(status_message.__file__),
        Path(step_trace.__file__),
        *Path(optimizers.__file__).parent.glob("*.py"),
    )
    uncovered = [
        phrase for path in paths for phrase in extract_phrases(path) if phrase not in messages
    ]
    assert not uncovered, f"No scenario produces: {uncovered}"
