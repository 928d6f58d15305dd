"""`python -m jax_linalg`, and what it shares with the benchmarks. Loading the plugin skips this."""
