"""Timings and full runs. A regular package, so that no library's `benchmarks` can hide it."""
