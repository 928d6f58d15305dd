"""The command line, and the sample calls that it shares with the tests and benchmarks."""
