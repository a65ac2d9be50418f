"""LaTeX typesetting, and a widget that displays the result."""

from functools import lru_cache
from threading import Lock
from typing import override

from PySide6.QtCore import QRectF, QSize, QTimer
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QWidget
lazy import ziamath  # slow to import; first used off the GUI thread

from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.widgets.theme import get_theme

_FIRST_TYPESET_DELAY_MS = 20
_TYPESET_LOCK = Lock()  # ziamath reads its font through one shared file position


@lru_cache(maxsize=64)
def typeset_latex(latex: str) -> str:
    """Return `latex` typeset in black, as SVG source."""
    with _TYPESET_LOCK:
        ziamath.config.svg2 = False  # QtSvg does not render the glyphs of SVG 2 output
        return str(ziamath.Latex(latex, size=18, color="black").svg())


class FormulaWidget(QWidget):
    def __init__(self, height: int = 38) -> None:
        super().__init__()
        self._preferred_height = height
        self.latex = ""
        self.svg = ""
        self._has_painted = False
        self._typeset_runner = LatestTaskRunner(self)

    def set_latex(self, latex: str) -> None:
        if latex != self.latex:
            self.latex = latex
            self.setAccessibleName(f"Formula: {latex}")
            if self._has_painted:
                self._request_svg()

    def typeset_before_paint(self) -> None:
        """Start typesetting now, for an export that needs the formula in its first paint."""
        self._has_painted = True
        self._request_svg()

    @override
    def sizeHint(self) -> QSize:
        return QSize(100, self._preferred_height)

    @override
    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._has_painted:  # so that the first frame does not wait for the typesetter
            self._has_painted = True
            QTimer.singleShot(_FIRST_TYPESET_DELAY_MS, self, self._request_svg)
        if not self.svg:
            return
        renderer = QSvgRenderer(self.svg.replace('"black"', f'"{get_theme().text}"').encode())
        size = renderer.viewBoxF().size()
        size *= min(1.0, self.width() / size.width(), self.height() / size.height())
        with QPainter(self) as painter:
            top = (self.height() - size.height()) / 2
            renderer.render(painter, QRectF(0, top, size.width(), size.height()))

    def _request_svg(self) -> None:
        latex = self.latex
        self._typeset_runner.submit(lambda: typeset_latex(latex), self._on_svg_ready)

    def _on_svg_ready(self, svg: str) -> None:
        self.svg = svg
        self.update()
