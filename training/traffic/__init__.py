"""Traffic of the project's own making, written straight to files: for training, tests, examples and benchmarks."""
