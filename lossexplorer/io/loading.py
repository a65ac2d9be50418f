"""Open a file, a built-in data set or a bundled lesson as a scene."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import DatasetSpec, Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_datasets import BUNDLED_DATASETS, open_bundled_dataset
from lossexplorer.io.bundled_resources import (
    EXAMPLE_ASSIGNMENT_NAME,
    LESSON_TITLES,
    get_resource_path,
)
from lossexplorer.io.filesystem import MAX_FILE_BYTES, read_file
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.lessons.lesson import Lesson
lazy from lossexplorer.io.lossx_file import decode_lossx_file
lazy from lossexplorer.io.tables.column_selection import AmbiguousLabelError
lazy from lossexplorer.io.tables.dataset_extraction import extract_dataset
lazy from lossexplorer.io.tables.reader import read_table

SCENE_SUFFIX = ".lossx"
_SIGNATURE_SEARCH_BYTES = 64
# (title, description) by name, for the generated and the bundled data sets.
BUILTIN_DATASETS = frozendict(
    {
        name: (generator.title, generator.description)
        for name, generator in DATASET_GENERATORS.items()
    }
    | {name: (dataset.title, dataset.description) for name, dataset in BUNDLED_DATASETS.items()}
)


class OpenResult(NamedTuple):
    scene: Scene
    view_options: ViewOptions = ViewOptions()
    fingerprint: FileFingerprint | None = None  # of a saved scene or lesson
    lesson: Lesson | None = None  # if set, `scene` is its first step
    table_path: Path | None = None  # the table that the points were read from
    encoding: str | None = None  # the table's encoding, if the user specified one
    ambiguous_table_path: Path | None = None  # a table whose label column the GUI must prompt for


class TableOptions(NamedTuple):
    columns: Sequence[str] | None = None
    label: str | None = None
    positive_class: str | None = None
    standardize: bool = True
    encoding: str | None = None


def open_source(name: str, template_scene: Scene, options: TableOptions) -> OpenResult:
    """Open `name`: a scene, lesson or table file, a built-in data set or a bundled lesson.

    A table or data set takes the settings of `template_scene`.
    """
    path = Path(name)
    key = name.lower()
    with prefix_errors_with_path(path):
        is_file = path.is_file()
        is_table = is_file and not is_lossx_file(path)
        is_bare_name = name.replace("-", "").isalpha() and not path.exists()
    if is_table or not (is_file or is_bare_name or key in BUILTIN_DATASETS):
        return OpenResult(
            open_table(path, template_scene, options), table_path=path, encoding=options.encoding
        )
    if options._replace(standardize=True) != TableOptions():
        raise InputError(f"{name} is not a table, so the options for tables do not apply to it.")
    if is_file:
        return open_lossx_file(path)
    if key in (*LESSON_TITLES, EXAMPLE_ASSIGNMENT_NAME):
        return _open_bundled_lesson(key)
    if key not in BUILTIN_DATASETS:
        builtin_names = ", ".join([*BUILTIN_DATASETS, *LESSON_TITLES, EXAMPLE_ASSIGNMENT_NAME])
        raise InputError(
            f"There is no file or data set called {name!r}. Built in: {builtin_names}."
        )
    scene = open_builtin_dataset(key, template_scene)
    if scene.is_standardized and not options.standardize:
        scene = template_scene.with_table(scene.data, str(scene.source), False)
    return OpenResult(scene)


def open_source_or_defer_label(
    name: str, template_scene: Scene, options: TableOptions
) -> OpenResult:
    """Call `open_source`, but return `ambiguous_table_path` if the label column is ambiguous.

    The error is still raised if `options` specifies anything but the encoding.
    """
    try:
        return open_source(name, template_scene, options)
    except InputError as error:
        has_explicit_options = options != TableOptions(encoding=options.encoding)
        if has_explicit_options or not isinstance(error.__cause__, AmbiguousLabelError):
            raise
        return OpenResult(
            template_scene, encoding=options.encoding, ambiguous_table_path=Path(name)
        )


def open_builtin_dataset(name: str, template_scene: Scene) -> Scene:
    return (
        open_bundled_dataset(name, template_scene)
        if name in BUNDLED_DATASETS
        else template_scene.with_generated_data(DatasetSpec.from_name(name))
    )


def is_lossx_file(path: Path) -> bool:
    """Return whether `path` is a `.lossx` file, by its suffix or, if renamed, its contents."""
    if path.suffix.lower() == SCENE_SUFFIX:
        return True
    try:
        with path.open("rb") as file:
            # Other programs may rewrite a .json file with its keys in any order.
            if path.suffix.lower() == ".json":
                return b'"lossexplorer"' in file.read(MAX_FILE_BYTES)
            return b'"format": "lossexplorer"' in file.read(_SIGNATURE_SEARCH_BYTES)
    except OSError:
        return False  # the table reader reports the error


def open_lossx_file(path: Path) -> OpenResult:
    with prefix_errors_with_path(path):
        contents = read_file(path)
        scene, view_options, lesson = decode_lossx_file(contents)
    return OpenResult(scene, view_options, FileFingerprint.from_contents(path, contents), lesson)


def open_lesson(name: str) -> Lesson:
    lesson = _open_bundled_lesson(name).lesson
    assert lesson
    return lesson


def _open_bundled_lesson(name: str) -> OpenResult:
    result = open_lossx_file(get_resource_path(f"lessons/{name}{SCENE_SUFFIX}"))
    return result._replace(fingerprint=None)


def open_table(path: Path, template_scene: Scene, options: TableOptions) -> Scene:
    with prefix_errors_with_path(path):
        table = read_table(path, options.encoding)
        dataset = extract_dataset(table, options.columns, options.label, options.positive_class)
    return dataset.to_scene(template_scene, path.name, options.standardize)


@contextmanager
def prefix_errors_with_path(path: Path) -> Iterator[None]:
    """Re-raise `InputError` and `OSError` as an `InputError` that starts with the file name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name or path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path.name or path}: {error.strerror}") from error
