"""The public functions that do in one kernel what takes JAX several."""

from jax_linalg._functions.determinant import det, slogdet
from jax_linalg._functions.exponential import expm
from jax_linalg._functions.hermitian import hermitian_function
from jax_linalg._functions.linear_systems import inv, solve
from jax_linalg._functions.polar_decomposition import polar
from jax_linalg._functions.square_root import sqrtm

__all__ = ["det", "expm", "hermitian_function", "inv", "polar", "slogdet", "solve", "sqrtm"]
