"""Fuzz the file and formula readers with mutated inputs.

Usage: python -m tests.support.fuzzing READER SECONDS [SEED]

Each input must either load, train and produce a status message, or raise a single-line InputError.
"""

import copy
import io
import itertools
import json
import random
import re
import signal
import sys
import time
import traceback
import warnings
import zipfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import openpyxl
import xlwt

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.core.errors import InputError
from lossexplorer.core.features.feature_map import FEATURE_MAPS
from lossexplorer.core.losses import LOSSES
from lossexplorer.core.losses.formula.parser import FUNCTION_NAMES
from lossexplorer.core.optimizers import OPTIMIZERS
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.bundled_resources import (
    EXAMPLE_ASSIGNMENT_NAME,
    LESSON_TITLES,
    get_resource_path,
)
from lossexplorer.io.grading import grade_submissions, save_grades
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import TableOptions, open_lesson, open_lossx_file, open_table
from lossexplorer.lessons.expressions import ExpressionContext
from lossexplorer.lessons.homework import grade_response, make_student_copy, personalize_step
from lossexplorer.lessons.lesson import Lesson
from lossexplorer.lessons.quantities import QUANTITIES
from lossexplorer.lessons.rendering import format_feedback, render_step_html
from lossexplorer.lessons.validation import find_step_problems
from lossexplorer.text.status_message import format_status_message

INPUT_TIMEOUT_SECONDS = 10
MAX_MESSAGE_LENGTH = 1000
NUMBERS = [0, 1, -1, 2, 3, 9, 10, 0.5, 0.9, 1e-9, 1e9, 1e12, 1e30, -1e30, 1e-30, 1e100, 1e-199]
NUMBERS += [1e199, 1e308, 5e-324, 2**31, 2**63, 10**400]
TOKENS = [*'\n\r\t ,;|"#.-:_\0\x0b\x1c\x85\u2028\ufeff\xa0−²٣', "\r\n", "\n\n", "", "NA", "inf"]
TOKENS += ["nan", "1,234", "1.234", "1 000", "1e999", "label", "id", "'=", "qid:1", "9" * 5000]
TOKENS += map(str, NUMBERS)
DATA_ROWS = [[index % 7 - 0.25, index * index % 11, "abc"[index % 3]] for index in range(12)]
ROWS = [["x", "y", "kind"], *DATA_ROWS]


def mutate_bytes(data, rng):
    """Return `data` with a random byte range replaced, deleted, repeated or inserted."""
    start = rng.randrange(len(data) + 1)
    end = start + rng.choice([0, 1, 1, 2, 8, 60, len(data)])
    replacement = rng.choice(
        [b"", rng.randbytes(1), data[start:end] * 3, rng.choice(TOKENS).encode()]
    )
    return data[:start] + replacement + data[end:]


def replace_token(text, rng, pattern=r"[\w.+-]+|[^\w.+-]", tokens=TOKENS):
    """Return `text` with one or all occurrences of a random match of `pattern` replaced."""
    token_match = rng.choice(list(re.finditer(pattern, text or "0")) or [re.match("", "")])
    token = rng.choice(tokens)
    if rng.random() < 0.2 and len(token) < 30:
        return text.replace(token_match[0], token)
    return text[: token_match.start()] + token + text[token_match.end() :]


def mutate_text(text, rng):
    for _ in range(rng.randrange(4)):
        text = replace_token(text, rng)
    data = text.encode(rng.choice(["utf-8"] * 6 + ["utf-16", "cp1252"]), "replace")
    return mutate_bytes(data, rng) if rng.random() < 0.4 else data


def generate_text_table(rng):
    separator = rng.choice(",,;\t| ")
    quote = rng.choice(["", "", '"'])
    rows = ROWS[rng.randrange(2) : rng.choice([2, 3, 5, 13])]
    rows += DATA_ROWS * (700 if rng.random() < 0.02 else 0)  # Spans several parser chunks.
    if rng.random() < 0.3:
        rows = [[index or "", *row] for index, row in enumerate(rows)]
    lines = [separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows]
    text = rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"]).join(lines)
    return mutate_text(rng.choice(["", "", "# ", "A title\n"]) + text, rng)


def generate_libsvm_table(rng):
    rows = DATA_ROWS[: rng.choice([1, 2, 12])]
    return mutate_text(
        "\n".join(f"{ord(label) - 98} 1:{x} {2 + y % 2}:{y}" for x, y, label in rows), rng
    )


def generate_arff_table(rng):
    """Return a mutated ARFF file in dense, sparse or KEEL format."""
    header = (
        "@relation r\n@attribute x real [0, 9]\n@attribute 'y z' numeric\n@attribute k {a,b,'c'}\n"
    )
    header += rng.choice(["", "@inputs x, 'y z'\n@outputs k\n"]) + "% note\n@data\n"
    row_template = rng.choice(
        ["{},{},{}", "{}, {}, '{}'", "{{0 {}, 1 {}, 2 {}}}", "{},{},{},{{2}}"]
    )
    return mutate_text(header + "\n".join(row_template.format(*row) for row in DATA_ROWS), rng)


def generate_orange_table(rng):
    header = rng.choice(["x\ty\tk\nc\tcontinuous\ta b c\n\t\tclass\n", "C#x\tC#y\tcD#k\n"])
    return mutate_text(header + "\n".join("\t".join(map(str, row)) for row in DATA_ROWS), rng)


def generate_xls_workbook(rng):
    workbook = xlwt.Workbook()
    file = io.BytesIO()
    sheet = workbook.add_sheet("One")
    for row, column in itertools.product(range(len(ROWS)), range(3)):
        sheet.write(row, column, ROWS[row][column])
    workbook.save(file)
    data = bytearray(file.getvalue())
    # Overwrite bytes in place, so that most record offsets remain valid.
    for _ in range(rng.randrange(5)):
        data[rng.randrange(len(data))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
    return mutate_bytes(bytes(data), rng) if rng.random() < 0.2 else bytes(data)


@cache
def build_workbook_templates():
    workbook = openpyxl.Workbook()
    file = io.BytesIO()
    for row in ROWS:
        workbook.active.append(row)
    workbook.save(file)
    with zipfile.ZipFile(file) as archive:
        xlsx = {
            name: archive.read(name).decode()
            for name in archive.namelist()
            if "docProps" not in name
        }
    cell_prefix = '<table:table-cell table:number-columns-repeated="1" office:value-type='
    cell_templates = {
        str: cell_prefix + '"string"><text:p>{}<text:s text:c="1"/></text:p></table:table-cell>'
    }
    numeric_template = cell_prefix + '"float" office:value="{}"/>'
    body = ""
    for row in ROWS:
        cells = [cell_templates.get(type(value), numeric_template).format(value) for value in row]
        body += '<table:table-row table:number-rows-repeated="1">'
        body += "".join(cells) + "</table:table-row>"
    table = f'<table:table table:name="One">{body}</table:table>'
    ods = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f"<office:spreadsheet>{table}</office:spreadsheet>",
    }
    return xlsx, ods


def generate_zip_workbook(rng):
    parts = dict(rng.choice(build_workbook_templates()))
    file = io.BytesIO()
    content_names = [name for name in parts if "sheet1" in name or "content.xml" in name]
    tokens = [*TOKENS, "A0", "XFD9", "A1:Z0", "s", "b", "e", "d", "str", "date", "time", "hidden"]
    for _ in range(rng.randrange(4)):
        name = rng.choice(content_names * 8 + list(parts))
        pattern = rng.choice([r'(?<==")[^"]*|(?<=>)[^<]+'] * 3 + ["<[^>]*>"])
        parts[name] = replace_token(parts[name], rng, pattern, tokens)
    if rng.random() < 0.1:
        name = rng.choice(list(parts))
        parts[name] = parts[name][: rng.randrange(len(parts[name]) + 1)]
    with zipfile.ZipFile(file, "w", rng.choice([0, 8, 8, 12, 14])) as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), text, archive.compression)
    return mutate_bytes(file.getvalue(), rng) if rng.random() < 0.3 else file.getvalue()


def generate_expression(rng, depth):
    if not depth or rng.random() < 0.15:
        return str(rng.choice(["m"] * 14 + ["e", "pi", "-m", "(1-m)", "1", "2", *NUMBERS[:19]]))
    left, right = (generate_expression(rng, depth - 1) for _ in "ab")
    name = rng.choice([*FUNCTION_NAMES, *"++--**/^"])
    if name in ("max", "min"):
        return f"{name}({left}, {right})"
    return f"{name}({left})" if name in FUNCTION_NAMES else f"({left} {name} {right})"


def generate_formula(rng):
    template = rng.choice(["{}", "{}", "({})^2", "abs({})", "log(1 + exp({}))", "max(0, {})"])
    text = template.format(generate_expression(rng, rng.randrange(1, 5)))
    return mutate_text(text, rng) if rng.random() < 0.2 else text.encode()


def generate_quantity_expression(rng):
    name = rng.choice([*QUANTITIES, "goal", "equation"])
    loss = rng.choice(list(LOSSES))
    suffixes = ["", "", " at start", " at end", f" after {loss}", f" under {loss}"]
    margin = f"{loss} at {rng.choice(['-2', '0', '-1000', '9' * 40])}"
    return rng.choice([margin, *(name + suffix for suffix in suffixes)])


def generate_scene_record(rng):
    class_count = rng.choice([2, 2, 3])
    scale = rng.choice([1, 1, 1, 1e-9, 1e9, 1e29, 1e-300, 0])
    points = [[x * scale, y * scale, ord(label) % class_count] for x, y, label in DATA_ROWS][
        : rng.choice([0, 1, 3, 12])
    ]
    settings = {"loss": rng.choice(list(LOSSES)), "gamma": 1.0, "l2": 0.1, "l1": 0.1, "bias": False}
    settings |= {
        "features": rng.choice(list(FEATURE_MAPS)),
        "optimizer": rng.choice(list(OPTIMIZERS)),
    }
    settings |= {"class_weight": rng.choice(["balanced", [1, 2], []]), "rate": 0.1, "batch": 4}
    settings |= {"steps": 20, "seed": 1}
    units = {"shift": [1, 2], "scale": [2, 3], "centre": [0, 0], "reach": [3, 3]}
    optional_fields = {
        "test_points": points[:2],
        "test_share": 0.3,
        "units": units,
        "standardised": True,
    }
    optional_fields |= {
        "start": [1, -1, 0],
        "resume": [1, 2, 0],
        "skipped": 1,
        "columns": ["p", "q"],
    }
    record = {"classes": list("abc")[:class_count], "points": points}
    if rng.random() < 0.4:
        record = {
            "source": {
                "name": rng.choice(list(DATASET_GENERATORS)),
                "size": 12,
                "noise": 0.5,
                "seed": 0,
            }
        }
    return record | sample_fields(optional_fields, rng) | {"settings": sample_fields(settings, rng)}


def generate_view_record(rng):
    view = {
        "tab": rng.choice(["training", "step", "compare"]),
        "compared": ["hinge", "log"],
        "label": 1,
    }
    return sample_fields(view | {"chord": [-1, 2], "bits": True, "playing": False}, rng)


def sample_fields(fields, rng):
    return {key: value for key, value in fields.items() if rng.random() < 0.3}


def iterate_entries(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from iterate_entries(tree[key])


def encode_mutated_file(fields, rng):
    """Encode `fields` as a .lossx file with random values replaced, usually by the same type."""
    fields = copy.deepcopy(fields)
    for _ in range(rng.randrange(3)):
        entries = list(iterate_entries(fields))
        parent, key = rng.choice(entries)
        other_parent, other_key = rng.choice(entries)
        same_type_values = TOKENS if isinstance(parent[key], str) else NUMBERS
        other_type_values = [
            None,
            [],
            {},
            {rng.choice(TOKENS): 1},
            copy.deepcopy(other_parent[other_key]),
        ]
        parent[key] = rng.choice(same_type_values if rng.random() < 0.8 else other_type_values)
    data = json.dumps({"format": "lossexplorer", "version": 1, **fields}).encode()
    return mutate_bytes(data, rng) if rng.random() < 0.15 else data


MARKUP_TOKENS = ["*", "**", "***", "$", "\\", " ", "a", "<i>", "&", "\n", "{", "}"]
UNPRINTABLE = re.compile("<br>|[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def generate_scene_file(rng):
    return encode_mutated_file(
        {"scene": generate_scene_record(rng), "view": generate_view_record(rng)}, rng
    )


def generate_lesson_file(rng):
    if rng.random() < 0.2:
        lesson = json.loads(
            get_resource_path(f"lessons/{rng.choice(list(LESSON_TITLES))}.lossx").read_bytes()
        )
        step = rng.choice(lesson["lesson"]["steps"])
    else:
        task = {
            "quantity": generate_quantity_expression(rng),
            "at_most": rng.choice([3, generate_quantity_expression(rng)]),
        }
        step = {"scene": generate_scene_record(rng), "view": generate_view_record(rng)}
        step |= sample_fields({"task": task, "point": 0, "train": True}, rng)
        step["text"] = "".join(
            rng.choice([f"{{{generate_quantity_expression(rng)}}}", *MARKUP_TOKENS])
            for _ in range(9)
        )
        questions = {
            "numeric": {"right": generate_quantity_expression(rng)},
            "multiple_choice": {"choices": ["*a*", "b"]},
        }
        step |= {} if "task" in step else sample_fields(questions, rng)
    attempt = {"scene": rng.choice([step["scene"], generate_scene_record(rng)])}
    step |= sample_fields({"response": rng.choice([1, -0.5, 1e308, attempt])}, rng)
    header = sample_fields({"markup": True, "student": rng.choice(["", "=1+1", "Ada"])}, rng)
    return encode_mutated_file({"lesson": {"title": "A lesson", **header, "steps": [step]}}, rng)


@cache
def build_assignment():
    """Return the first three steps of the example assignment, and a submission as JSON."""
    lesson = open_lesson(EXAMPLE_ASSIGNMENT_NAME)
    manual_step = replace(lesson.steps[0], task=replace(lesson.steps[0].task, upper_bound=9))
    lesson = replace(lesson, steps=(manual_step, *lesson.steps[1:3]))
    responses = personalize_step(manual_step, "Ada").scene_with_view, 0.5, 2
    steps = zip(make_student_copy(lesson).steps, responses, strict=True)
    submission = Lesson(
        lesson.title, tuple(replace(step, response=response) for step, response in steps), "Ada"
    )
    with TemporaryDirectory() as directory:
        path = Path(directory, "work.lossx")
        save_lesson(path, submission)
        return lesson, json.loads(path.read_bytes())


def generate_submission(rng):
    submission = copy.deepcopy(build_assignment()[1])
    step = rng.choice(submission["lesson"]["steps"])
    attempt = submission["lesson"]["steps"][0]["response"]
    changes = [
        (step, "response", rng.choice([*NUMBERS, attempt, {"scene": generate_scene_record(rng)}])),
        (attempt["scene"], "resume", [rng.choice(NUMBERS) for _ in range(3)]),
        (attempt, "view", generate_view_record(rng)),
        (submission["lesson"], "student", rng.choice(TOKENS)[:200]),
    ]
    for record, key, value in rng.sample(changes, rng.randrange(3)):
        record[key] = value
    return (
        mutate_text(json.dumps(submission), rng)
        if rng.random() < 0.4
        else json.dumps(submission).encode()
    )


def read_submission(path):
    grading = grade_submissions(
        build_assignment()[0], [str(path.replace(path.with_suffix(".lossx")))]
    )
    save_grades(path.with_suffix(".csv"), grading)
    if not grading.student_submissions:
        raise InputError(*grading.skipped)
    return create_default_scene().with_settings(steps=0), None


def read_table(path):
    return open_table(path, create_default_scene(), TableOptions()), None


def read_lossx_file(path):
    opened = open_lossx_file(path)
    return opened.scene, opened.lesson


def read_formula(path):
    return create_default_scene().with_settings(
        loss=path.read_bytes().decode(errors="replace")
    ), None


READERS = {
    "tables": (
        (generate_text_table, generate_text_table, generate_libsvm_table, generate_zip_workbook),
        read_table,
    ),
    "formats": ((generate_arff_table, generate_orange_table, generate_xls_workbook), read_table),
    "hand-ins": ((generate_submission,), read_submission),
    "scenes": ((generate_scene_file,), read_lossx_file),
    "lessons": ((generate_lesson_file,), read_lossx_file),
    "formulas": ((generate_formula,), read_formula),
}


def train_scene(scene):
    run = Run(scene)
    assert format_status_message(run.latest_frame, run.reference_solution)
    for _ in range(3):
        if not run.is_finished:
            run.advance_step()
            assert format_status_message(run.latest_frame, run.reference_solution, is_playing=True)
    return run.latest_frame


def check_input(read, path):
    """Return whether `path` loads. Raise if loading, training or rendering is invalid."""
    try:
        scene, lesson = read(path)
    except InputError as error:
        message = str(error)
        assert len(message.splitlines()) == 1, f"not one line: {message[:200]!r}"
        assert len(message) <= MAX_MESSAGE_LENGTH, f"too long: {message[:200]!r}"
        return False
    for step in lesson.steps if lesson else ():
        context = ExpressionContext(
            step, train_scene(step.scene), step.view_options, step.highlighted_index
        )
        rendered = render_step_html(context, lambda latex: None)
        html = (
            rendered.text
            + rendered.answer
            + format_feedback(step, step.response, context.is_task_complete())
        )
        assert set(re.findall("<[^>]*>", html)) <= {"<b>", "</b>", "<i>", "</i>", "<br>"}
        assert ElementTree.fromstring(f"<p>{UNPRINTABLE.sub('', html)}</p>") is not None
        list(find_step_problems(step))
        grade_response(personalize_step(step, lesson.student_name or ""), step.response)
    if not lesson:
        train_scene(scene)
    return True


@dataclass
class FuzzResult:
    """Input counts, and the (message, shortest input) of each distinct failure."""

    input_count: int = 0
    opened_count: int = 0
    failures: dict[str, tuple[str, bytes]] = field(default_factory=dict)

    def record_failure(self, error, data):
        frames = traceback.extract_tb(error.__traceback__)
        package_frames = [frame for frame in frames if "lossexplorer" in frame.filename][-3:]
        location = " < ".join(
            f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(package_frames)
        )
        signature = f"{type(error).__name__} at {location or str(error)[:40]}"
        if signature not in self.failures or len(data) < len(self.failures[signature][1]):
            self.failures[signature] = (str(error)[:200], data)


def fuzz_reader(reader_name, input_indices, seed=0, set_alarm=lambda seconds: None):
    """Check one input for each of `input_indices`. `seed` and the index determine the input."""
    generators, read = READERS[reader_name]
    result = FuzzResult()
    with TemporaryDirectory() as directory, warnings.catch_warnings(action="error"):
        path = Path(directory, "input")
        for index in input_indices:
            rng = random.Random(f"{seed} {index}")
            generate_input = rng.choice(generators)
            data = generate_input(rng)
            path.write_bytes(data)
            result.input_count += 1
            try:
                set_alarm(INPUT_TIMEOUT_SECONDS)
                result.opened_count += check_input(read, path)
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # A Rust panic does not derive from Exception.
                result.record_failure(error, data)
            finally:
                set_alarm(0)
    return result


class InputTimeout(BaseException):
    """One input exceeded INPUT_TIMEOUT_SECONDS. Readers must not catch this as an Exception."""


def raise_input_timeout(*_):
    raise InputTimeout


def main(reader_name, duration_seconds, seed=0):
    signal.signal(signal.SIGALRM, raise_input_timeout)
    deadline = time.monotonic() + float(duration_seconds)
    input_indices = itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count())
    result = fuzz_reader(reader_name, input_indices, seed, signal.alarm)
    for signature, (message, data) in result.failures.items():
        print(f"{signature}: {message}\n    {data[:600]!r}")
    print(
        f"{reader_name}: {result.input_count:,} inputs, {result.opened_count:,} opened, "
        f"{len(result.failures)} distinct failures"
    )
    return 1 if result.failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
