"""`python -m benchmarks [GROUP ...]` prints a table, and exits with 1 if a target is missed."""

import importlib
import os
import sys

GROUPS = (
    "frames",
    "views",
    "playing",
    "stalls",
    "fits",
    "paths",
    "networks",
    "scaling",
    "launch",
    "reading",
    "commands",
)


def format_measurement(value, *, is_memory):
    """Format `value`, in bytes or seconds, as megabytes or milliseconds."""
    scale, unit = (1e-6, "MB") if is_memory else (1e3, "ms")
    decimal_count = 2 if value * scale < 10 else 0
    return f"{value * scale:,.{decimal_count}f} {unit}"


os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
if unknown_groups := set(sys.argv[1:]) - set(GROUPS):
    sys.exit(f"Unknown group {unknown_groups.pop()!r}. Choose from: {', '.join(GROUPS)}.")
has_missed_target = False
print("| work | ours | peer | | peer ÷ ours | target |\n|---|--:|---|--:|--:|--:|")
for group in sys.argv[1:] or GROUPS:
    module = importlib.import_module(f"benchmarks.{group}")
    for title, app_value, peer_name, peer_value, target in module.run_benchmarks():
        is_memory = "memory" in title
        ratio = peer_value / app_value
        is_below_target = ratio < target
        has_missed_target |= is_below_target
        suffix = " **missed**" if is_below_target else ""
        print(
            f"| {title} | {format_measurement(app_value, is_memory=is_memory)} | {peer_name} "
            f"| {format_measurement(peer_value, is_memory=is_memory)} "
            f"| {ratio:.2f} | {target:.2g}{suffix} |",
            flush=True,
        )
sys.exit(has_missed_target)
