"""The chord test of convexity: a convex function lies on or below each of its chords."""

from typing import NamedTuple

import numpy as np

from lossexplorer.core.losses.base import MarginLoss

_GRID_SIZE = 401
_RELATIVE_TOLERANCE = 1e-12  # of the largest loss on the interval


class ChordComparison(NamedTuple):
    relation: str  # "above", "on" or "below"
    margin: float  # where curve_value and chord_value are evaluated
    curve_value: float
    chord_value: float


@np.errstate(all="ignore")
def compare_chord_to_curve(loss: MarginLoss, left: float, right: float) -> ChordComparison:
    """Compare the chord from margin `left` to `right` with the loss curve.

    The relation is "below" if any part of the chord is. The values are taken at the midpoint if it
    shows the relation, and otherwise where the difference is largest.
    """
    breakpoints = [
        m for m in (*loss.discontinuities, *(kink for kink, _ in loss.kinks)) if left < m < right
    ]
    margins = np.concatenate(
        [[(left + right) / 2], np.linspace(left, right, _GRID_SIZE), breakpoints]
    )
    curve = loss.compute_value(margins)
    chord = np.interp(margins, (left, right), loss.compute_value(np.array([left, right])))
    differences = chord - curve
    tolerance = _RELATIVE_TOLERANCE * np.abs(curve).max()
    if not loss.is_convex and differences.min() < -tolerance:
        relation = "below"
        index = 0 if differences[0] < -tolerance else differences.argmin()
    elif loss.is_strictly_convex or differences.max() > tolerance:
        relation = "above"
        index = 0 if differences[0] > tolerance or loss.is_convex else differences.argmax()
    else:
        relation = "on"
        index = 0
    return ChordComparison(
        relation, float(margins[index]), float(curve[index]), float(chord[index])
    )
