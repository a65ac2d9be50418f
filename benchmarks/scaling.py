"""Compare a fit's time and peak memory at 1,000,000 points with ten times those at 100,000."""

import subprocess
import sys
from functools import partial

import lossexplorer
from benchmarks.samples import generate_samples, generate_ten_classes
from benchmarks.timing import get_peak_memory, measure_seconds

SMALL_SAMPLE_COUNT = 100_000
LARGE_SAMPLE_COUNT = 1_000_000
generate_moons = partial(generate_samples, "moons")
generate_overlap = partial(generate_samples, "overlap")
CASES = {
    **{
        f"{name} loss": (generate_overlap, {"loss": name})
        for name in ("log", "hinge", "zero-one", "perceptron", "ramp")
    },
    **{
        f"{name} features": (generate_moons, {"features": name})
        for name in ("quadratic", "cubic", "rbf", "stumps")
    },
    "ten classes": (generate_ten_classes, {"loss": "cross-entropy"}),
}


def measure_fit(case, sample_count):
    """Print seconds and peak memory. Short fits repeat, to exclude import and allocation time."""
    generate_data, options = CASES[case]
    fit = partial(lossexplorer.fit, *generate_data(sample_count), **options)
    times = []
    while sum(times) < 0.6:
        times.append(measure_seconds(fit))
    print(min(times), get_peak_memory())


def measure_in_subprocess(case, sample_count):
    command = [sys.executable, "-m", __name__, case, str(sample_count)]
    return map(float, subprocess.check_output(command).split())


def run_benchmarks():
    if sys.platform != "linux":
        return
    for case in CASES:
        small_results, large_results = (
            measure_in_subprocess(case, sample_count)
            for sample_count in (SMALL_SAMPLE_COUNT, LARGE_SAMPLE_COUNT)
        )
        for metric, small_value, large_value in zip(
            ("fit", "peak memory"), small_results, large_results, strict=True
        ):
            yield (
                f"{metric}, {case}, {LARGE_SAMPLE_COUNT:,} points",
                large_value,
                f"10 × {SMALL_SAMPLE_COUNT:,} points",
                10 * small_value,
                0.67,
            )


if __name__ == "__main__":
    measure_fit(sys.argv[1], int(sys.argv[2]))
