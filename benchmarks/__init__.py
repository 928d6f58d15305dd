"""The benchmarks behind `build/run bench`."""
