"""Time two functions alternately, so that system noise affects both equally."""

from pathlib import Path
from statistics import median
from time import perf_counter


def measure_seconds(function):
    start = perf_counter()
    function()
    return perf_counter() - start


def measure_interleaved(run_app, run_peer, round_count, burst_size=1):
    """Return the median seconds of each function. `burst_size` consecutive calls warm the cache."""
    app_times = []
    peer_times = []
    for _ in range(round_count):
        for function, durations in zip((run_app, run_peer), (app_times, peer_times), strict=True):
            durations.extend(measure_seconds(function) for _ in range(burst_size))
    return median(app_times), median(peer_times)


def get_peak_memory():
    """Return the peak resident memory of this process in bytes (Linux only)."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
