"""The lesson model: steps, each with a scene, text, view options and an optional question."""

from collections.abc import Iterable, Mapping
from copy import replace
from dataclasses import dataclass, field
from typing import NamedTuple

from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import CARD_NAMES, ViewOptions
from lossexplorer.lessons.markup import unescape_markup

MAX_LESSON_STEPS = 200
MAX_TEXT_LENGTH = 5000  # characters
MAX_NAME_LENGTH = 200  # characters, of a lesson title, a student name or a choice
MAX_CHOICES = 8
MAX_FORMULAS = 40  # distinct user-defined losses, each of which is slow to validate
MAX_TOLERANCE = 1e300  # exclusive

# The tools that a task can allow. Navigation, the chord, p and the threshold are always allowed.
TASK_TOOLS = frozendict(
    {
        "lit-point": "move the selected point",
        "any-point": "move any point",
        "edit-points": "add, erase or flip points",
        "line": "move the boundary",
        "train": "start and stop training",
        "settings": "change the settings",
    }
)
# The cards that a step can hide until its answer is revealed.
CONCEALABLE_ELEMENTS = frozendict(
    {
        "readouts": "the readouts",
        "margins": "the margin plot",
        "tabs": "the tabs",
    }
)


class SceneWithView(NamedTuple):
    """A scene and the view options with which the window displays it."""

    scene: Scene
    view_options: ViewOptions

    @property
    def point_count(self) -> int:
        return len(self.scene.data) + len(self.scene.test_data or ())

    @property
    def loss_names(self) -> tuple[str, ...]:
        options = self.view_options
        return (self.scene.settings.loss, *options.compared_losses, *(options.plotted_losses or ()))


@dataclass(frozen=True)
class LessonTask:
    """An automatically checked task. Each bound is a number or a numeric expression."""

    quantity: str
    upper_bound: float | str | None = None
    lower_bound: float | str | None = None
    tolerance: float = 0.0  # relaxes each bound
    allowed_tools: tuple[str, ...] = tuple(TASK_TOOLS)

    def __post_init__(self) -> None:
        _check_names("tool", self.allowed_tools, TASK_TOOLS)
        _check_tolerance(self.tolerance)


@dataclass(frozen=True)
class MultipleChoiceQuestion:
    choices: tuple[str, ...]
    correct_answer: int | None = None  # an index into `choices`; None in a student copy

    def __post_init__(self) -> None:
        choice_count = len(self.choices)
        if choice_count > MAX_CHOICES:
            raise InputError(
                f"A question may have {MAX_CHOICES} choices at most, got {choice_count}."
            )
        for choice in self.choices:
            _check_length("A choice", choice, MAX_NAME_LENGTH)
        if self.correct_answer is not None and not 0 <= self.correct_answer < choice_count:
            raise InputError(
                f"A question’s correct answer, index {self.correct_answer}, "
                f"is not among its choices, of which there are {choice_count}."
            )


@dataclass(frozen=True)
class NumericQuestion:
    correct_answer: float | str | None = None  # a number or an expression; None in a student copy
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        _check_tolerance(self.tolerance)


# A scene for a task, a number for a numeric question, or an index for a multiple-choice one.
type StudentResponse = SceneWithView | float | None


@dataclass(frozen=True, eq=False)
class Step:
    scene: Scene
    view_options: ViewOptions = field(default_factory=ViewOptions)
    text: str = ""
    question: str = ""  # or the task's instructions
    answer: str = ""  # revealed on request, or when the task is complete
    task: LessonTask | None = None
    trains_on_reveal: bool = False  # revealing the answer starts training
    highlighted_index: int | None = None  # of the point that the text refers to
    concealed_elements: tuple[str, ...] = ()  # hidden until the answer is revealed
    multiple_choice: MultipleChoiceQuestion | None = None
    numeric: NumericQuestion | None = None
    resamples_per_student: bool = True  # as homework, generated data differs for each student
    solution: SceneWithView | None = None  # of the task, shown when a presenter reveals it
    response: StudentResponse = None  # set in a homework submission

    def __post_init__(self) -> None:
        for text in (self.text, self.question, self.answer):
            _check_length("A step's text", unescape_markup(text), MAX_TEXT_LENGTH)
        point_count = len(self.scene.data)
        if self.highlighted_index is not None and not 0 <= self.highlighted_index < point_count:
            raise InputError(
                f"A step refers to point {self.highlighted_index}, which its scene lacks: "
                f"it has {point_count:,} points, indexed from 0."
            )
        question_count = sum(map(bool, (self.task, self.multiple_choice, self.numeric)))
        if question_count > 1:
            raise InputError(f"A step has one task or question at most, got {question_count}.")
        _check_names("element to conceal", self.concealed_elements, CONCEALABLE_ELEMENTS)

    @property
    def gradable_question(self) -> LessonTask | MultipleChoiceQuestion | NumericQuestion | None:
        """The task or question, if it can be graded automatically."""
        return self.task or self.multiple_choice or self.numeric

    @property
    def texts(self) -> tuple[str, ...]:
        choices = self.multiple_choice.choices if self.multiple_choice else ()
        return (self.text, self.question, self.answer, *choices)

    @property
    def has_reveal(self) -> bool:
        if self.answer or self.trains_on_reveal or self.concealed_elements or self.solution:
            return True
        questions = (self.multiple_choice, self.numeric)
        return any(question.correct_answer is not None for question in questions if question)

    @property
    def options_before_reveal(self) -> ViewOptions:
        options = self.view_options
        hidden_cards = tuple(
            card for card in CARD_NAMES if card in (*options.hidden_cards, *self.concealed_elements)
        )
        if len(hidden_cards) == len(CARD_NAMES):  # one card must stay visible
            hidden_cards = CARD_NAMES[1:]
        is_manual_task = (
            self.task
            and "line" in self.task.allowed_tools
            and "train" not in self.task.allowed_tools
        )
        return replace(
            options, hidden_cards=hidden_cards, is_playing=options.is_playing and not is_manual_task
        )

    @property
    def is_training_forced(self) -> bool:
        """Whether the student cannot stop training, so the task is graded on the final frame."""
        forbids_training_controls = self.task is not None and "train" not in self.task.allowed_tools
        return forbids_training_controls and self.options_before_reveal.is_playing

    @property
    def scene_with_view(self) -> SceneWithView:
        return SceneWithView(self.scene, self.view_options)

    @property
    def stored_scenes(self) -> list[SceneWithView]:
        return [
            candidate
            for candidate in (self.scene_with_view, self.solution, self.response)
            if isinstance(candidate, SceneWithView)
        ]


@dataclass(frozen=True, eq=False)
class Lesson:
    title: str
    steps: tuple[Step, ...]
    student_name: str | None = None  # None unless it is homework; "" in a new student copy

    def __post_init__(self) -> None:
        if not 0 < len(self.steps) <= MAX_LESSON_STEPS:
            raise InputError(
                f"A lesson must have from 1 to {MAX_LESSON_STEPS} steps, got {len(self.steps)}."
            )
        _check_length("A lesson’s title", self.title, MAX_NAME_LENGTH)
        _check_length("A student’s name", self.student_name or "", MAX_NAME_LENGTH)
        stored_scenes = [stored_scene for step in self.steps for stored_scene in step.stored_scenes]
        check_formula_count(
            name for stored_scene in stored_scenes for name in stored_scene.loss_names
        )
        check_point_count(sum(stored_scene.point_count for stored_scene in stored_scenes))

    @property
    def is_homework(self) -> bool:
        return self.student_name is not None


def check_formula_count(loss_names: Iterable[str]) -> None:
    formula_count = len(set(loss_names) - set(LOSSES))
    if formula_count > MAX_FORMULAS:
        raise InputError(
            f"A lesson may use {MAX_FORMULAS} different formulas at most, got {formula_count}."
        )


def check_point_count(point_count: int) -> None:
    if point_count > MAX_POINTS:
        raise InputError(
            f"A lesson’s steps may hold {MAX_POINTS:,} points in all, not {point_count:,}."
        )


def _check_names(kind: str, names: Iterable[str], valid_names: Mapping[str, str]) -> None:
    for name in names:
        if name not in valid_names:
            raise make_unknown_name_error(kind, name, valid_names)


def _check_length(subject: str, text: str, max_length: int) -> None:
    if len(text) > max_length:
        raise InputError(
            f"{subject} may have {max_length:,} characters at most, got {len(text):,}."
        )


def _check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance < MAX_TOLERANCE:
        raise InputError(
            f"A question’s tolerance must be at least 0 and below {MAX_TOLERANCE:g}, "
            f"got {tolerance}."
        )
