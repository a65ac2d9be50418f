"""Time CLI commands against equivalent pandas, scikit-learn and matplotlib scripts."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.launch import EXECUTABLE
from benchmarks.timing import measure_interleaved
from lossexplorer.experiment.scene import DatasetSpec

FIT_SCRIPT = """
import sys, pandas
from sklearn.linear_model import LogisticRegression
table = pandas.read_csv(sys.argv[1])
points = table.iloc[:, :2].to_numpy()
points = (points - points.mean(axis=0)) / points.std(axis=0)
model = LogisticRegression(C=float("inf")).fit(points, table["class"])
"""
PLOT_SCRIPT = """
from matplotlib.figure import Figure
figure = Figure(figsize=(6, 6), dpi=200)
axes = figure.subplots()
for label, marker in enumerate("^o"):
    axes.plot(*points[table["class"] == label].T, marker, ms=3)
(w1, w2), b = model.coef_[0], model.intercept_[0]
axes.axline((0, -b / w2), slope=-w1 / w2)
figure.savefig(sys.argv[2])
"""


def make_command_runner(*command):
    return partial(subprocess.run, command, check=True, capture_output=True)


def run_benchmarks():
    source_command = (sys.executable, "-m", "lossexplorer")
    with TemporaryDirectory() as directory:
        table_path = Path(directory, "table.csv")
        image_path = Path(directory, "figure.png")
        for sample_count in (200, 1_000_000):
            data = DatasetSpec("imbalanced", sample_count, 0.5, 7).generate_data()
            cells = np.column_stack([data.points * (1000, 0.01) + (5e4, 0), data.labels])
            np.savetxt(table_path, cells, "%.7g", ",", header="a,b,class", comments="")
            run_fit_script = make_command_runner(sys.executable, "-c", FIT_SCRIPT, table_path)
            run_plot_script = make_command_runner(
                sys.executable, "-c", FIT_SCRIPT + PLOT_SCRIPT, table_path, image_path
            )
            render_arguments = ("render", table_path, "--view", "data", "-o", image_path)
            cases = [
                ("fit", make_command_runner(*source_command, "fit", table_path), run_fit_script),
                (
                    "render",
                    make_command_runner(*source_command, *render_arguments),
                    run_plot_script,
                ),
            ]
            if EXECUTABLE.exists():
                cases.append(
                    (
                        "fit by the executable",
                        make_command_runner(EXECUTABLE, "fit", table_path),
                        run_fit_script,
                    )
                )
            for name, run_app, run_peer in cases:
                app_seconds, peer_seconds = measure_interleaved(run_app, run_peer, 3)
                yield f"`{name}`, {sample_count:,} rows", app_seconds, "a script", peer_seconds, 2
