"""Decode a `.lossx` file, which holds either a scene or a lesson."""

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.json_codec import decode_file_record
from lossexplorer.io.lesson_file import decode_lesson, decode_scene_with_view
from lossexplorer.io.schema import SceneWithViewRecord
from lossexplorer.lessons.lesson import Lesson


def decode_lossx_file(contents: bytes) -> tuple[Scene, ViewOptions, Lesson | None]:
    """Return the scene, view options and lesson. A lesson supplies those of its first step."""
    record = decode_file_record(contents)
    if record.lesson:
        lesson = decode_lesson(record.lesson)
        return lesson.steps[0].scene, lesson.steps[0].view_options, lesson
    if record.scene is None:
        raise InputError("the file holds neither a scene nor a lesson")
    scene_with_view = SceneWithViewRecord(scene=record.scene, view=record.view)
    return *decode_scene_with_view(scene_with_view, "$"), None
