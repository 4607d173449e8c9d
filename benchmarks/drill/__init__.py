"""The fault-injection test: `python -m benchmarks.drill --help`."""
