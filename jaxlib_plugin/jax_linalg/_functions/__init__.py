"""The public functions, which JAX lacks or needs several kernels for."""

from jax_linalg._functions.banded import solve_banded, solveh_banded
from jax_linalg._functions.block_tridiagonal import solve_block_tridiagonal
from jax_linalg._functions.determinant import det, slogdet
from jax_linalg._functions.exponential import expm
from jax_linalg._functions.hermitian import hermitian_function
from jax_linalg._functions.linear_systems import inv, solve
from jax_linalg._functions.logarithm import fractional_matrix_power, logm
from jax_linalg._functions.lyapunov import solve_continuous_lyapunov, solve_discrete_lyapunov
from jax_linalg._functions.polar_decomposition import polar
from jax_linalg._functions.rank_one import cholesky_update
from jax_linalg._functions.riccati import solve_continuous_are, solve_discrete_are
from jax_linalg._functions.square_root import sqrtm

__all__ = [
  "cholesky_update",
  "det",
  "expm",
  "fractional_matrix_power",
  "hermitian_function",
  "inv",
  "logm",
  "polar",
  "slogdet",
  "solve",
  "solve_banded",
  "solve_block_tridiagonal",
  "solve_continuous_are",
  "solve_continuous_lyapunov",
  "solve_discrete_are",
  "solve_discrete_lyapunov",
  "solveh_banded",
  "sqrtm",
]
