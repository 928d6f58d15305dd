"""The derivatives that JAX lacks."""
