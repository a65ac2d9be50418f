"""The message for a scene whose data distribution is unknown."""

from lossexplorer.experiment.scene import Scene


def get_no_distribution_reason(scene: Scene) -> str:
    """Return why `scene` has no known distribution, or "" if it has one."""
    if scene.distribution:
        return ""
    if scene.dataset_spec:
        return "Edited points have no known true distribution."
    return "Only a generated set has a known true distribution."
