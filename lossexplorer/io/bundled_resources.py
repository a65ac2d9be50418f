"""Locate the resource files that are bundled with the app."""

from importlib.resources import files
from pathlib import Path

# Titles by file stem in resources/lessons, in course order.
LESSON_TITLES = frozendict(
    {
        "score-and-margin": "Score and margin",
        "counting-errors": "Counting errors",
        "perceptron": "The perceptron",
        "hinge": "The hinge",
        "log-loss": "The log loss",
        "exponential-loss": "The exponential loss",
        "square-loss": "The square loss",
        "convexity": "Convexity",
        "three-names": "One loss, three names",
        "many-classes": "Many classes",
        "loss-and-goal": "The loss is not the goal",
        "noisy-labels": "Noisy labels",
        "all-together": "All together",
        "what-a-loss-estimates": "What a loss estimates",
        "choosing-a-threshold": "Choosing a threshold",
        "choosing-a-penalty": "Choosing the regularization",
        "network": "Networks learn their features",
        "why-cross-entropy": "Why cross-entropy?",
    }
)
EXAMPLE_ASSIGNMENT_NAME = "example-assignment"  # also in resources/lessons


def get_resource_path(name: str) -> Path:
    return Path(str(files("lossexplorer.resources"))) / name
