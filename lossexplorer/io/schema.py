"""The released keys of `.lossx` files, with their types and defaults. See docs/scene-format.md.

Each field name here is a file key, and must never be renamed: a new key or meaning needs a new
format version. The domain classes are independent of it, and `records.py` converts between the two.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES, MAX_COORDINATE, MAX_POINTS
from lossexplorer.experiment.scene import MAX_TEST_FRACTION
from lossexplorer.lessons.lesson import MAX_LESSON_STEPS

FORMAT_NAME = "lossexplorer"
FORMAT_VERSION = 2

type Pair = tuple[float, float]
type Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
type ClassIndex = Annotated[int, Meta(ge=0, lt=MAX_CLASSES)]
type PointIndex = Annotated[int, Meta(ge=0, lt=MAX_POINTS)]
type PointRows = Annotated[
    list[tuple[Coordinate, Coordinate, ClassIndex]], Meta(max_length=MAX_POINTS)
]
type PointIndices = Annotated[list[PointIndex], Meta(max_length=MAX_POINTS)]


class Record(Struct, forbid_unknown_fields=True):
    """A JSON object in which an unknown key is an error."""


class ViewRecord(Record):
    tab: str = "training"
    playing: bool = True
    compared: tuple[str, ...] = ()
    label: int = 1
    big: str = "data"
    hidden: tuple[str, ...] = ()
    split: Pair = (0.555, 0.525)
    curves: tuple[str, ...] | None = None
    bold: bool = False
    bits: bool = False
    pulls: bool = False
    chord: Pair | None = None
    polar: bool = False
    three_ways: bool = False
    on_test: bool = False
    truth: bool = False
    other_samples: bool = False
    pull_curve: bool = False
    learnt_space: bool = False
    share: float = 0.8
    threshold: float = 0.0
    miss_cost: float = 1.0
    penalty: str | None = None


class SettingsRecord(Record):
    loss: str = "log"
    gamma: float = 2.0
    smoothing: float = 0.1
    features: str = "linear"
    hidden: str = "8,8"
    activation: str = "tanh"
    optimizer: str = "auto"
    rate: float | None = None
    batch: int | None = None
    steps: int | None = None
    seed: int = 0
    l2: float = 0.0
    l1: float = 0.0
    bias: bool = True
    class_weight: str | tuple[float, ...] | None = None


class UnitsRecord(Record):
    shift: Pair = (0.0, 0.0)
    scale: Pair = (1.0, 1.0)
    centre: Pair = (0.0, 0.0)
    reach: Pair = (3.0, 3.0)


class RecipeRecord(Record):
    name: str
    size: int
    noise: float
    seed: int = 0
    label_noise: float = 0.0


class ProgressRecord(Record):
    step: Annotated[int, Meta(ge=0, le=10**12)]
    # The initial objective value, then any moment estimates, then Adam's step count.
    memory: list[float | list[float]]


class SceneRecord(Record):
    source: RecipeRecord | str = ""
    columns: tuple[str, str] = ("x₁", "x₂")
    label: str = ""
    classes: Annotated[tuple[str, ...], Meta(min_length=2, max_length=MAX_CLASSES)] | None = None
    skipped: Annotated[int, Meta(ge=0)] = 0
    edited: bool = False
    standardised: bool = False
    units: UnitsRecord = field(default_factory=UnitsRecord)
    settings: SettingsRecord = field(default_factory=SettingsRecord)
    start: list[float] | None = None
    resume: list[float] | None = None
    progress: ProgressRecord | None = None
    test_share: Annotated[float, Meta(ge=0, le=MAX_TEST_FRACTION)] = 0.0
    mislabelled: PointIndices | None = None
    test_mislabelled: PointIndices | None = None
    test_points: PointRows | None = None
    points: PointRows | None = None  # None generates them from the `RecipeRecord` in `source`


class TaskRecord(Record):
    quantity: str
    at_most: float | str | None = None
    at_least: float | str | None = None
    within: float = 0.0
    tools: tuple[str, ...] = ("lit-point", "any-point", "edit-points", "line", "train", "settings")


class MultipleChoiceRecord(Record):
    choices: tuple[str, ...]
    right: int | None = None


class NumericRecord(Record):
    right: float | str | None = None
    within: float = 0.0


class SceneWithViewRecord(Record, kw_only=True):
    view: ViewRecord = field(default_factory=ViewRecord)
    scene: SceneRecord


class StepRecord(SceneWithViewRecord):
    text: str = ""
    question: str = ""
    answer: str = ""
    task: TaskRecord | None = None
    train: bool = False
    point: int | None = None
    conceal: tuple[str, ...] = ()
    multiple_choice: MultipleChoiceRecord | None = None
    numeric: NumericRecord | None = None
    own_points: bool = True
    solution: SceneWithViewRecord | None = None
    response: SceneWithViewRecord | float | None = None


class LessonRecord(Record, kw_only=True):
    title: str
    student: str | None = None
    markup: bool = False  # if false, * and $ in the text are literal
    steps: Annotated[list[StepRecord], Meta(max_length=MAX_LESSON_STEPS)]


class HeaderRecord(Struct):
    """The keys that identify a file of any version, whatever else it holds."""

    format: str
    version: Annotated[int, Meta(ge=1)]


class FileRecord(HeaderRecord, forbid_unknown_fields=True):
    view: ViewRecord = field(default_factory=ViewRecord)
    scene: SceneRecord | None = None
    lesson: LessonRecord | None = None
