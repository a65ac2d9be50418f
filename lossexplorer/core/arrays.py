"""Array type aliases, batching and deterministic subsampling."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lossexplorer.core.cancellation import raise_if_cancelled

type Array = NDArray[np.float64]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]

# Samples per batch, chosen so that the intermediate arrays fit in the CPU cache.
BATCH_SIZE = 8192
LARGE_BATCH_SIZE = 4 * BATCH_SIZE  # for passes with only one or two intermediate arrays

_LARGE_PASS_SAMPLES = 256  # with fewer samples, arrays stay below glibc's initial mmap threshold
_MMAP_THRESHOLD_ENTRIES = 2**20  # 8 MiB of float64
_INVERSE_GOLDEN_RATIO = 0.6180339887


def make_read_only[ArrayT: NDArray[Any]](array: ArrayT) -> ArrayT:
    """Mark `array` read-only and return it, so that scenes and threads can share it."""
    array.flags.writeable = False
    return array


def make_batch_slices(sample_count: int, batch_size: int = BATCH_SIZE) -> list[slice]:
    """Return consecutive slices that cover `range(sample_count)`.

    Every slow computation calls this function, so it also polls for cancellation.
    """
    raise_if_cancelled()
    if sample_count >= _LARGE_PASS_SAMPLES:
        _raise_mmap_threshold()
    return [slice(start, start + batch_size) for start in range(0, sample_count, batch_size)]


def select_subsample_indices(sample_count: int, max_count: int) -> IntArray:
    """Return at most `max_count` stratified indices, strictly increasing."""
    indices = select_stratified_indices(sample_count, max_count)
    strata = np.arange(len(indices))
    return strata + np.maximum.accumulate(indices - strata)


def select_stratified_indices(sample_count: int, max_count: int) -> IntArray:
    """Return one index from each of `max_count` equal strata, at a quasi-random offset.

    Adjacent indices can be equal. The output must not change, because a saved scene's stump
    thresholds, initial θ and perceptron learning rate are recomputed from these samples.
    """
    strata = np.arange(min(sample_count, max_count))
    if sample_count <= max_count:
        return strata
    # A quadratic Weyl sequence is equidistributed, and does not alias with periodic row orders.
    sequence = strata * strata * _INVERSE_GOLDEN_RATIO
    offsets = sequence - np.floor(sequence)
    return np.asarray((strata + offsets) * (sample_count / max_count), np.intp)


@cache
def _raise_mmap_threshold() -> None:
    """Allocate and free one large array, which raises glibc's dynamic mmap threshold.

    The allocator then reuses the memory of smaller arrays from batch to batch. Otherwise it
    returns each one to the kernel, and the page faults double the duration of a pass.
    """
    np.empty(_MMAP_THRESHOLD_ENTRIES)
