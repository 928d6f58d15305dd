"""`jax_linalg.explain`, which tells users what serves each of their calls."""
