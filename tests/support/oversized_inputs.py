"""Open oversized inputs under a memory limit.

Usage: python -m tests.support.oversized_inputs DIRECTORY [NAME ...]
"""

import json
import sys
import time
import zipfile
from pathlib import Path

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.loading import TableOptions, open_source

MEMORY_LIMIT_BYTES = 1_500_000_000
FILE_PREFIX = '{"format": "lossexplorer", "version": 1, '
GENERATED_SCENE = {"source": {"name": "overlap", "size": 10, "noise": 0.5}}


def format_scene(text):
    return FILE_PREFIX + f'"scene": {{{text}}}}}'


def format_lesson(steps):
    return FILE_PREFIX + f'"lesson": {json.dumps({"title": "Long", "steps": steps})}}}'


def format_formula_scene(text):
    return format_scene(f'"points": [], "settings": {{"loss": "{text}"}}')


def write_workbook(path, chunk, chunk_count, compression=zipfile.ZIP_DEFLATED):
    with (
        zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive,
        archive.open("content.xml", "w") as part,
    ):
        for _ in range(chunk_count):
            part.write(chunk)


def write_sparse_file(path, prefix):
    with path.open("wb") as file:
        file.write(prefix.encode())
        file.truncate(200_000_001)


def format_comparison_lesson():
    formulas_by_step = [[f"(m - {step}.{index})^2" for index in range(12)] for step in range(200)]
    return format_lesson(
        [
            {"scene": GENERATED_SCENE, "view": {"compared": formulas}}
            for formulas in formulas_by_step
        ]
    )


# Each value is (function that writes the input or returns its text, expected error substring).
FAST_CASES = {
    "table-points": (lambda _: "1,2,a\n3,4,b\n" * 500_001, "1,000,002 points"),
    "table-lines": (lambda _: "1,2,a\n" * 2_100_000, "too many rows"),
    "table-mixed-line-ends": (lambda _: "x,y,k\n" + "1,2,a\r" * 2_100_000, "too many rows"),
    "table-row": (lambda _: "1,2,a\n" * 300 + "1," * 2_000_000, "a row is longer"),
    "table-columns": (lambda _: ("1," * 50_000 + "a\n") * 100, "16,384 columns"),
    "table-classes": (
        lambda _: "x,y,label\n" + "".join(f"1,2,{index}\n" for index in range(11)),
        "10 classes",
    ),
    "table-long-label": (lambda _: f"x,y,label\n1,2,{'1' * 130_000}x\n", "one class"),
    "table-size": (lambda path: write_sparse_file(path, "1,2,a\n"), "200 MB"),
    "workbook-size": (lambda path: write_workbook(path, b" " * 10**6, 201), "after unpacking"),
    "workbook-depth": (lambda path: write_workbook(path, b"<a>" * 10**6, 20), "damaged"),
    "workbook-bzip2": (lambda path: write_workbook(path, b"<a/>", 1, zipfile.ZIP_BZIP2), "damaged"),
    "scene-size": (lambda path: write_sparse_file(path, FILE_PREFIX), "200 MB"),
    "scene-sample": (
        lambda _: format_scene(json.dumps(GENERATED_SCENE)[1:-1].replace("10", "1000001")),
        "4 to 1,000,000 points",
    ),
    "scene-classes": (
        lambda _: format_scene(f'"classes": {json.dumps(list("abcdefghijk"))}'),
        "<= 10",
    ),
    "scene-steps": (lambda _: format_scene('"settings": {"steps": 10000001}'), "10,000,000"),
    "scene-line": (lambda _: format_scene(f'"start": [{"0," * 13_000_000}0]'), "too many"),
    "scene-deep-lists": (lambda _: FILE_PREFIX + '"x": ' + "[" * 10**6, "damaged"),
    "scene-deep-objects": (lambda _: FILE_PREFIX + '"x": ' + '{"x":' * 20_000, "damaged"),
    "formula-length": (lambda _: format_formula_scene("m+" * 250 + "m"), "500 characters"),
    "formula-depth": (lambda _: format_formula_scene("(" * 41 + "m" + ")" * 41), "40 levels"),
    "lesson-steps": (lambda _: format_lesson([{"scene": GENERATED_SCENE}] * 201), "200"),
    "lesson-endless": (lambda _: format_lesson([{"scene": {}}] * 200_000), "200 steps"),
    "lesson-text": (
        lambda _: format_lesson([{"scene": GENERATED_SCENE, "text": "a" * 5001}]),
        "5,000",
    ),
    "lesson-points": (
        lambda _: format_lesson(
            [{"scene": {"source": GENERATED_SCENE["source"] | {"size": 10**6}}}] * 200
        ),
        "1,000,000 points in all",
    ),
    "lesson-formulas": (lambda _: format_comparison_lesson(), "40 different formulas"),
}
SLOW_CASES = {
    "scene-points": (
        lambda _: format_scene(f'"points": [{"[1,2,0]," * 2_000_000}[1,2,1]]'),
        "1000000",
    ),
    "scene-long-line": (lambda _: format_scene(f'"start": [{"0," * 95_000_000}0]'), "too many"),
    "libsvm-points": (lambda _: "1 1:2 2:3\n0 1:1 2:1\n" * 500_001, "1,000,002 points"),
}


def measure_rejection(name, directory):
    """Return the error message for the case `name`, and the loading time in seconds."""
    path = Path(directory, name)
    create_input, _ = (FAST_CASES | SLOW_CASES)[name]
    text = create_input(path)
    if text:
        path.write_bytes(text.encode())
    del text
    start_time = time.perf_counter()
    try:
        open_source(str(path), create_default_scene(), TableOptions())
    except InputError as error:
        return str(error), time.perf_counter() - start_time
    finally:
        path.unlink()
    return "no InputError was raised", time.perf_counter() - start_time


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    for name in sys.argv[2:] or FAST_CASES:
        print(json.dumps([name, *measure_rejection(name, sys.argv[1])]), flush=True)
