"""Loads the kernels, and installs every other part of the plugin in JAX."""
