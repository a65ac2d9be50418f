"""Set Qt properties by name, which PySide's type stubs do not allow in a constructor."""

from PySide6.QtCore import QObject


def set_properties[ObjectT: QObject](target: ObjectT, **properties: object) -> ObjectT:
    for name, value in properties.items():
        if not target.setProperty(name, value):
            raise AttributeError(f"{type(target).__name__} has no property {name}")
    return target
