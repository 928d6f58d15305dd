"""Decides whether a kernel or stock JAX serves a call."""
