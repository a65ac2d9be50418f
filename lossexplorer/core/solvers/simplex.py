"""The dual simplex method (Lemke, 1954) in decimals, for programs that exceed float64 precision."""

from decimal import Decimal
from typing import cast

import numpy as np

from lossexplorer.core.arrays import Array

# Significant digits of the decimal context in which callers must run this module.
DECIMAL_PRECISION = 130
# Smaller magnitudes are treated as round-off.
ZERO_TOLERANCE = Decimal("1e-95")

to_decimal_array = np.vectorize(Decimal, otypes=[object])


class DualSimplex:
    """Minimizes `cost`·z subject to z ≥ 0 and the added constraints.

    `cost` is positive, with shape (n_variables,). Only the constraints that are active at the
    current vertex are stored, and `value` never decreases.
    """

    def __init__(self, cost: Array) -> None:
        self.cost = cost
        identity = to_decimal_array(np.eye(len(cost)))
        self.vertex: Array = 0 * cost
        self.active_constraints = [(row, Decimal(0)) for row in identity]
        self.duals = cost.copy()
        self._nonnegativity_rows = identity
        # Row i moves off active constraint i and keeps all the others active.
        self._edge_directions = identity.copy()
        self.pivot_count = 0

    @property
    def value(self) -> float:
        return float(self.cost @ self.vertex)

    def add_constraint(self, row: Array, lower_bound: Decimal) -> None:
        """Pivot to the minimum-cost vertex that satisfies `row`·z ≥ `lower_bound`."""
        if self._compute_violation(row, lower_bound) > 0:
            self._pivot_on_constraint(row, lower_bound)
        for _ in self.cost:
            min_index = self.vertex.argmin()
            if self.vertex[min_index] > -ZERO_TOLERANCE:
                break
            self._pivot_on_constraint(self._nonnegativity_rows[min_index], Decimal(0))

    def _compute_violation(self, row: Array, lower_bound: Decimal) -> Decimal:
        return lower_bound - cast(Decimal, row @ self.vertex)

    def _pivot_on_constraint(self, row: Array, lower_bound: Decimal) -> None:
        """Make the constraint active, replacing the one that the dual ratio test selects."""
        nonzero_indices = row.nonzero()[0]
        rates = self._edge_directions[:, nonzero_indices] @ row[nonzero_indices]
        candidate_indices = np.flatnonzero(rates > ZERO_TOLERANCE)
        leaving_index = candidate_indices[
            (self.duals[candidate_indices] / rates[candidate_indices]).argmin()
        ]
        edge = self._edge_directions[leaving_index] / rates[leaving_index]
        dual = self.duals[leaving_index] / rates[leaving_index]
        self.vertex = self.vertex + self._compute_violation(row, lower_bound) * edge
        changed_rows = np.flatnonzero(np.abs(rates) > ZERO_TOLERANCE)
        changed_columns = edge.nonzero()[0]
        self._edge_directions[np.ix_(changed_rows, changed_columns)] -= np.outer(
            rates[changed_rows], edge[changed_columns]
        )
        self.duals[changed_rows] -= rates[changed_rows] * dual
        self._edge_directions[leaving_index] = edge
        self.duals[leaving_index] = dual
        self.active_constraints[leaving_index] = row, lower_bound
        self.pivot_count += 1
