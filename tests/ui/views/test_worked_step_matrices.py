"""The matrices of the worked step, on screen and on the clipboard."""

import numpy as np
import pytest
from PySide6.QtGui import QGuiApplication

from lossexplorer.text.worked_step import Matrix


@pytest.mark.parametrize(
    ("dataset", "settings", "parameter_count"),
    [
        ("overlap", {}, 3),
        ("overlap", {"optimizer": "newton"}, 3),
        ("three", {"loss": "cross-entropy"}, 9),
    ],
)
def test_hessian_is_drawn_and_copied_as_matrix(open_app, dataset, settings, parameter_count):
    user = open_app(dataset, **settings)
    user.click_button("Pause")
    user.open_tab("Worked step")
    user.wait_for_tasks()
    panel = user.get_tab_view("step")
    image = panel.equations.grab().toImage()
    box, rect = next(
        pair for pair in panel.equations.positioned_boxes if isinstance(pair[0].token, Matrix)
    )
    entries = np.char.replace(box.token.rows, "−", "-").astype(float)
    hessian = panel.worked_step.result.trace
    hessian = getattr(hessian, "update", hessian).hessian
    assert entries.shape == (parameter_count, parameter_count)
    assert entries == pytest.approx(hessian, rel=1e-3)
    assert all(rect.right() <= image.width() for _, rect in panel.equations.positioned_boxes)
    background = image.pixel(0, 2)
    rows = range(int(rect.top()) + 1, int(rect.bottom()) - 1)
    assert any(
        all(image.pixel(int(rect.left()) + offset, y) != background for y in rows)
        for offset in range(6)
    ), "The left bracket is missing."

    user.click_button("copy LaTeX")
    latex = QGuiApplication.clipboard().text()
    assert r"\left[\begin{array}{" + "r" * parameter_count + "}" in latex
    assert latex.isascii()
    user.click_button("copy text")
    assert "⁻¹g = " in QGuiApplication.clipboard().text()
