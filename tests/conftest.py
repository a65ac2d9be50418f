"""Process-wide test configuration and shared fixtures."""

import gc
import os

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
from PySide6.QtCore import QSettings, QStandardPaths

from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.experiment.scene import DatasetSpec, Scene
from lossexplorer.experiment.settings import Settings
from lossexplorer.ui.shell.app import get_or_create_application
from lossexplorer.ui.state import task_timing

# Far above the time of any task on a small data set, so that no test depends on the machine's load.
TEST_SYNC_BUDGET_MS = 500.0


def pytest_configure(config):
    # Hypothesis checks the referrers of its generator, and `gc.freeze` hides them.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random`")


def pytest_collection_finish():
    gc.freeze()  # Exclude imported objects from full garbage collections.
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def isolated_task_timing(monkeypatch):
    task_timing.clear_measurements()
    monkeypatch.setattr(task_timing, "SYNC_BUDGET_MS", TEST_SYNC_BUDGET_MS)


@pytest.fixture(scope="session")
def qapp(tmp_path_factory):
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    directory = str(tmp_path_factory.mktemp("settings"))
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
    QStandardPaths.setTestModeEnabled(True)
    return get_or_create_application()


@pytest.fixture(scope="session")
def make_scene():
    """Return a factory that builds a scene from a data set name, or from `points` and `labels`."""

    def build_scene(points="overlap", labels=None, size=None, sample=0, **settings):
        if isinstance(points, str):
            default_spec = DatasetSpec.from_name(points)
            dataset_spec = DatasetSpec(
                points, size or default_spec.size, default_spec.noise, sample
            )
            return Scene(dataset_spec.generate_data(), dataset_spec, settings=Settings(**settings))
        data = LabeledDataset(np.array(points, float), np.array(labels, np.int8))
        while len(data.class_names) <= data.labels.max(initial=0):
            data = data.with_new_class()
        return Scene(data, "points", settings=Settings(**settings))

    return build_scene
