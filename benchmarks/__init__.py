"""Benchmarks that report a ratio of medians, with the app and a peer interleaved in one run."""
