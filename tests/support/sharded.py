"""Every op that is promised to keep a sharded batch in place, and ways to run many at once."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import compute_on
from jax.lax import linalg
from jax.sharding import AxisType

import jax_linalg


def mesh_of(kind):
  return jax.make_mesh((4, 2), ("x", "y"), axis_types=(AxisType[kind],) * 2)


def compile_quickly(f, *args):
  """Partitioned as usual. Only machine code is left unoptimised."""
  options = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}
  return jax.jit(lambda *args: f(*args)).lower(*args).compile(options)


def on_host(f):
  """`f`, offloaded. JAX has renamed `compute_on2` to `compute_on`."""
  offload = getattr(compute_on, "compute_on2", compute_on.compute_on)
  return offload(f, compute_type="device_host", out_memory_spaces=jax.memory.Space.Device)


def operands(batch, dtype, n=4):
  """Well-conditioned matrices with well-separated spectra, and what goes with them."""
  rng = np.random.default_rng(0)

  def normal(*shape):
    x = rng.standard_normal((2, *batch, *shape))
    return (x[0] + 1j * x[1] if np.dtype(dtype).kind == "c" else x[0]).astype(dtype)

  q = np.linalg.qr(normal(n, n)).Q
  positive = q * np.arange(1, n + 1, dtype=q.real.dtype) @ q.mT.conj()
  return {
    "positive": positive / n,
    "square": (positive + normal(n, n) / (4 * n)) / n,
    "rhs": normal(n, 2),
    "band": normal(n) / 8,
    "diagonal": normal(n) / 8 + 2,
    "signal": normal(n, 6),
  }


def shapes(batch, dtype, n=4, sharding=None):
  """Stand-ins for `operands`."""
  one = operands((), dtype, n)
  return {
    k: jax.ShapeDtypeStruct(batch + x.shape, dtype, sharding=sharding) for k, x in one.items()
  }


def _permutation(band):
  pivots = jnp.where(band.real > 0, band.shape[-1] - 1, jnp.arange(band.shape[-1]))
  return linalg.lu_pivots_to_permutation(pivots.astype(np.int32), band.shape[-1])


def _real_round_trip(x):
  spectrum = jnp.fft.rfft(x.real)
  return spectrum, jnp.fft.irfft(spectrum)


# Each function, and the names of its operands.
CASES = {
  "cholesky": (linalg.cholesky, "positive"),
  "triangular_solve": (partial(linalg.triangular_solve, left_side=True), "positive", "rhs"),
  "tridiagonal_solve": (linalg.tridiagonal_solve, "band", "diagonal", "band", "rhs"),
  "hessenberg": (linalg.hessenberg, "square"),
  "schur": (linalg.schur, "square"),
  "eig": (
    partial(linalg.eig, compute_left_eigenvectors=False, enable_eigvec_derivs=True),
    "square",
  ),
  "eigh": (linalg.eigh, "positive"),
  "lu": (linalg.lu, "square"),
  "qr": (partial(linalg.qr, full_matrices=False), "square"),
  "svd": (partial(linalg.svd, full_matrices=False), "square"),
  "tridiagonal": (linalg.tridiagonal, "positive"),
  "lu_pivots_to_permutation": (_permutation, "band"),
  "fft": (lambda x: (jnp.fft.fft(x), jnp.fft.ifft2(x)), "signal"),
  "rfft": (_real_round_trip, "signal"),
  "solve": (jax_linalg.solve, "square", "rhs"),
  "inv": (jax_linalg.inv, "square"),
  "det": (jax_linalg.det, "square"),
  "slogdet": (jax_linalg.slogdet, "square"),
  "expm": (jax_linalg.expm, "square"),
  "sqrtm": (jax_linalg.sqrtm, "square"),
  "polar": (jax_linalg.polar, "square"),
  "hermitian_function": (partial(jax_linalg.hermitian_function, f=lax.exp), "positive"),
}
KERNELS = {*CASES, "irfft"} - {"inv", "slogdet", "hermitian_function"}


def together(names=CASES):
  """One function of `operands` that calls all of these."""

  def f(arrays):
    return {name: CASES[name][0](*(arrays[key] for key in CASES[name][1:])) for name in names}

  return f


def _inexact(f):
  return lambda x: jax.tree.map(lambda y: y if y.dtype.kind in "fc" else None, f(x))


def jvp_of(f):
  """Adds each tangent to its result, so that the sum is sharded if either argument is."""
  return lambda x, dx: jax.tree.map(jnp.add, *jax.jvp(_inexact(f), (x,), (dx,)))


def vjp_of(f):
  """Pulls the results themselves back."""

  def pulled_back(primals):
    results, pull_back = jax.vjp(_inexact(f), primals)
    return pull_back(results)[0]

  return pulled_back
