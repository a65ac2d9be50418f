"""Selection of subsample indices."""

import pytest

from lossexplorer.core.arrays import select_subsample_indices


@pytest.mark.parametrize("count", [0, 7, 500, 501, 777, 1999, 20_001])
def test_subsample_indices_are_unique(count):
    indices = select_subsample_indices(count, 500).tolist()
    assert len(indices) == len(set(indices) & set(range(count))) == min(count, 500)
