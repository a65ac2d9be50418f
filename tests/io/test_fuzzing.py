"""Each reader handles a fixed sequence of seeded, mutated inputs."""

import pytest

from tests.support.fuzzing import READERS, fuzz_reader

INPUT_COUNT = 60


@pytest.mark.parametrize("reader_name", READERS)
def test_mutated_input_trains_or_raises_single_line_error(reader_name):
    result = fuzz_reader(reader_name, range(INPUT_COUNT))
    assert result.failures == {}
