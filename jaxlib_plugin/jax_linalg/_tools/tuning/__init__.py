"""`python -m jax_linalg tune`, which measures the tables that routes are decided by."""
