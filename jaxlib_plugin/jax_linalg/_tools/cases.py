"""The table of calls behind `check`, `demo` and the benchmarks."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

import jax_linalg
from jax_linalg._tools import residuals
from jax_linalg._tools.inputs import Inputs
from jax_linalg.ops import OPS


@dataclasses.dataclass(frozen=True)
class Case:
  """A call, how to make operands for it, and how to judge its results."""

  name: str
  op: str  # The entry of OPS that does most of the work.
  call: Callable[..., Any]
  operands: Callable[[Inputs], Sequence[np.ndarray]]
  residual: Callable[..., float]
  aspects: tuple[str, ...] = ("square",)  # Which of "square", "tall" and "wide" it takes.
  everyday: bool = False  # Whether `demo` shows it.
  kinds: str = "fci"  # The kinds of the op's dtypes that it is for.

  @property
  def dtypes(self) -> list[str]:
    return [dtype for dtype in OPS[self.op].dtypes if np.dtype(dtype).kind in self.kinds]

  @property
  def kernel(self) -> str:
    return self.name if self.name in OPS[self.op].kernels else self.op

  def elements(self, n: int) -> int:
    """How many the first operand has at order `n`, for each of the batch."""
    return self.operands(Inputs("float32", 1, n))[0].size

  def error(self, operands: Sequence[Any], results: Any, first: int | None = None) -> float:
    """The largest relative error among the `first` matrices, or among all."""
    arrays = [np.asarray(x)[:first] for x in (*operands, *jax.tree.leaves(results))]
    with np.errstate(all="ignore"):
      return float(self.residual(*map(_widen, arrays)))

  def reason_for_stock(self, operands: Sequence[Any]) -> str | None:
    """Why stock JAX serves the call or a part of it, if it does."""
    return next(
      (call.reason for call in jax_linalg.explain(self.call, *operands) if call.reason), None
    )


def _widen(x: np.ndarray) -> np.ndarray:
  return x if x.dtype.kind == "i" else x.astype(np.result_type(x, np.float64))


def tolerance(inputs: Inputs) -> float:
  """LAPACK's tests accept errors of up to 30 n ε."""
  eps = np.finfo(inputs.dtype).eps if inputs.dtype.kind != "i" else 0
  return float(30 * max(inputs.m, inputs.n) * eps)


def _geqrf(a: jax.Array) -> tuple[jax.Array, jax.Array]:
  transposed, taus = jnp.linalg.qr(a, mode="raw")
  return transposed.mT, taus  # XLA cancels the two transpositions.


_ANY_ASPECT = ("square", "tall", "wide")

_TABLE = (
  Case(
    "cholesky",
    op="cholesky",
    call=jnp.linalg.cholesky,
    operands=lambda x: [x.positive_definite()],
    residual=residuals.cholesky,
    everyday=True,
  ),
  Case(
    "triangular_solve",
    op="triangular_solve",
    call=lambda a, b: linalg.triangular_solve(a, b, left_side=True, lower=True),
    operands=lambda x: [x.lower_triangular(), x.right_hand_sides()],
    residual=residuals.solve,
  ),
  Case(
    "lu",
    op="lu",
    call=linalg.lu,
    operands=lambda x: [x.rectangular()],
    residual=residuals.lu,
    aspects=_ANY_ASPECT,
  ),
  Case(
    "lu_pivots_to_permutation",
    op="lu_pivots_to_permutation",
    call=lambda pivots: linalg.lu_pivots_to_permutation(pivots, pivots.shape[-1]),
    operands=lambda x: [x.pivots()],
    residual=residuals.permutation,
  ),
  Case(
    "solve",
    op="lu",
    call=jnp.linalg.solve,
    operands=lambda x: [x.invertible(), x.right_hand_sides()],
    residual=residuals.solve,
    everyday=True,
  ),
  Case(
    "inv",
    op="lu",
    call=jnp.linalg.inv,
    operands=lambda x: [x.invertible()],
    residual=residuals.inv,
    everyday=True,
  ),
  Case(
    "qr",
    op="qr",
    call=jnp.linalg.qr,
    operands=lambda x: [x.rectangular()],
    residual=residuals.qr,
    aspects=_ANY_ASPECT,
    everyday=True,
  ),
  Case(
    "geqrf",
    op="geqrf",
    call=_geqrf,
    operands=lambda x: [x.rectangular()],
    residual=residuals.geqrf,
    aspects=_ANY_ASPECT,
  ),
  Case(
    "householder_product",
    op="householder_product",
    call=linalg.householder_product,
    operands=lambda x: x.reflectors(),
    residual=residuals.householder_product,
    aspects=("square", "tall"),
  ),
  Case(
    "ormqr",
    op="ormqr",
    call=lambda a, taus, c: linalg.ormqr(a, taus, c),  # Older JAX has no such name.
    operands=lambda x: [*x.reflectors(), x.right_hand_sides()],
    residual=residuals.ormqr,
    aspects=("square", "tall"),
  ),
  Case(
    "tridiagonal_solve",
    op="tridiagonal_solve",
    call=linalg.tridiagonal_solve,
    operands=lambda x: [*x.diagonals(), x.right_hand_sides()],
    residual=residuals.tridiagonal_solve,
  ),
  Case(
    "eigh",
    op="eigh",
    call=jnp.linalg.eigh,
    operands=lambda x: [x.hermitian()],
    residual=residuals.eigh,
    everyday=True,
  ),
  Case(
    "eigvalsh",
    op="eigh",
    call=jnp.linalg.eigvalsh,
    operands=lambda x: [x.hermitian()],
    residual=residuals.eigvalsh,
    everyday=True,
  ),
  Case(
    "svd",
    op="svd",
    call=lambda a: jnp.linalg.svd(a, full_matrices=False),
    operands=lambda x: [x.rectangular()],
    residual=residuals.svd,
    aspects=_ANY_ASPECT,
    everyday=True,
  ),
  Case(
    "tridiagonal",
    op="tridiagonal",
    call=linalg.tridiagonal,
    operands=lambda x: [x.hermitian()],
    residual=residuals.tridiagonal,
  ),
  Case(
    "hessenberg",
    op="hessenberg",
    call=linalg.hessenberg,
    operands=lambda x: [x.square()],
    residual=residuals.hessenberg,
  ),
  Case(
    "schur",
    op="schur",
    call=linalg.schur,
    operands=lambda x: [x.square()],
    residual=residuals.schur,
  ),
  Case(
    "eig",
    op="eig",
    call=jnp.linalg.eig,
    operands=lambda x: [x.square()],
    residual=residuals.eig,
    everyday=True,
  ),
  Case(
    "fft",
    op="fft",
    call=jnp.fft.fft,
    operands=lambda x: [x.signals()],
    residual=lambda x, y: residuals.distance(y, np.fft.fft(x)),
  ),
  Case(
    "rfft",
    op="fft",
    call=jnp.fft.rfft,
    operands=lambda x: [x.signals().real],
    residual=lambda x, y: residuals.distance(y, np.fft.rfft(x)),
    kinds="f",
  ),
  Case(
    "irfft",
    op="fft",
    call=jnp.fft.irfft,
    operands=lambda x: [x.half_spectra()],
    residual=lambda x, y: residuals.distance(y, np.fft.irfft(x)),
    kinds="c",
  ),
  Case(
    "fft2",
    op="fft",
    call=jnp.fft.fft2,
    operands=lambda x: [x.rectangular()],
    residual=lambda x, y: residuals.distance(y, np.fft.fft2(x)),
    aspects=_ANY_ASPECT,
    kinds="c",
  ),
  Case(
    "matmul",
    op="matmul",
    call=jnp.matmul,
    operands=lambda x: [x.square(), x.square()],
    residual=lambda a, b, c: residuals.distance(c, a @ b),
  ),
  Case(
    "fused_solve",
    op="solve",
    call=jax_linalg.solve,
    operands=lambda x: [x.invertible(), x.right_hand_sides()],
    residual=residuals.solve,
  ),
  Case(
    "det",
    op="det",
    call=jax_linalg.det,
    operands=lambda x: [x.invertible() / x.n],
    residual=lambda a, det: residuals.distance(det, np.linalg.det(a)),
  ),
  Case(
    "expm",
    op="expm",
    call=jax_linalg.expm,
    operands=lambda x: [x.hermitian()],
    residual=residuals.expm,
  ),
  Case(
    "sqrtm",
    op="sqrtm",
    call=jax_linalg.sqrtm,
    operands=lambda x: [x.lower_triangular() + x.square() / 4],
    residual=lambda a, root: residuals.distance(root @ root, a),
  ),
  Case(
    "polar",
    op="polar",
    call=jax_linalg.polar,
    operands=lambda x: [x.square()],
    residual=residuals.polar,
  ),
)

CASES = {case.name: case for case in _TABLE if case.op in OPS}
