"""Loads the kernels, takes over lowering, and steps aside when asked to or when something fails."""
