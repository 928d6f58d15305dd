"""The one catalogue of sample calls, behind `check`, `demo`, `tune`, the tests and benchmarks."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

import jax_linalg
from jax_linalg._tools import program, residuals
from jax_linalg._tools.inputs import Inputs
from jax_linalg._tools.solvers import SOLVERS
from jax_linalg.ops import OPS


class Sizes(NamedTuple):
  """The sizes at which `tune` measures a call."""

  on_cpu: tuple[int, ...] = (3, 12, 48, 128, 256)
  on_gpu: tuple[int, ...] = (4, 8, 16, 32, 48)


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
  sizes: Sizes = Sizes()  # noqa: RUF009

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
    """Why stock JAX serves the call or a part of it, if it does. Side products do not count."""
    calls = jax_linalg.explain(self.call, *operands)
    parts = (call for call in calls if call.op == self.op or not _is_everywhere(call.op))
    return next((call.reason for call in parts if call.reason), None)

  def forms_a_region(self, operands: Sequence[Any]) -> bool:
    return any(call.region is not None for call in jax_linalg.explain(self.call, *operands))


def _is_everywhere(op: str) -> bool:
  return op in OPS and OPS[op].is_everywhere


def _widen(x: np.ndarray) -> np.ndarray:
  return x if x.dtype.kind == "i" else x.astype(np.result_type(x, np.float64))


def tolerance(inputs: Inputs) -> float:
  """LAPACK's tests accept errors of up to 30 n ε."""
  eps = np.finfo(inputs.dtype).eps if inputs.dtype.kind != "i" else 0
  return float(30 * max(inputs.m, inputs.n) * eps)


def _geqrf(a: jax.Array) -> tuple[jax.Array, jax.Array]:
  transposed, taus = jnp.linalg.qr(a, mode="raw")
  return transposed.mT, taus  # XLA cancels the two transpositions.


def _of_solver(name: str, op: str, sizes: Sizes) -> Case:
  call, operands, _ = SOLVERS[name]
  return Case(op, op, call, operands, getattr(residuals, name), sizes=sizes)


_ANY_ASPECT = ("square", "tall", "wide")
_SETTLED = Sizes(on_cpu=(40, 72, 128, 192))  # Speed decides only beyond the limits of `FreeChoice`.
_NOT_TUNED = Sizes((), ())  # Other cases measure its kernels.
_LENGTHS = Sizes((4, 32, 512, 8192, 100_000), (4, 16, 32, 128, 512))
_FFT_LENGTHS = Sizes(
  (8, 64, 256, 1024, 4096, 16384, 12, 100, 360, 1000, 2000, 67, 134, 509, 1021),
  (16, 64, 256, 12, 100),
)
_BY_ROWS = Sizes(on_gpu=(4, 8, 12, 16, 24, 32, 48))  # A team of 16 or 32 may be too wide.
_PRODUCT_SIDES = Sizes((2, 4, 7, 8, 12, 15, 16, 20, 24, 32), (2, 3, 4, 6, 8, 12))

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
    "bare_cholesky",  # It does not symmetrise, and may leave anything in the upper triangle.
    op="cholesky",
    call=linalg.cholesky_p.bind,
    operands=lambda x: [x.positive_definite()],
    residual=lambda a, l: residuals.cholesky(a, np.tril(l)),
    sizes=_NOT_TUNED,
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
    sizes=_BY_ROWS,
  ),
  Case(
    "lu_pivots_to_permutation",
    op="lu_pivots_to_permutation",
    call=lambda pivots: linalg.lu_pivots_to_permutation(pivots, pivots.shape[-1]),
    operands=lambda x: [x.pivots()],
    residual=residuals.permutation,
    sizes=Sizes((3, 8, 32, 256, 8192), _LENGTHS.on_gpu),
  ),
  Case(
    "solve",
    op="lu",
    call=jnp.linalg.solve,
    operands=lambda x: [x.invertible(), x.right_hand_sides()],
    residual=residuals.solve,
    everyday=True,
    sizes=_NOT_TUNED,
  ),
  Case(
    "inv",
    op="lu",
    call=jnp.linalg.inv,
    operands=lambda x: [x.invertible()],
    residual=residuals.inv,
    everyday=True,
    sizes=_NOT_TUNED,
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
    sizes=_LENGTHS,
  ),
  Case(
    "eigh",
    op="eigh",
    call=jnp.linalg.eigh,
    operands=lambda x: [x.hermitian()],
    residual=residuals.eigh,
    everyday=True,
    sizes=_SETTLED,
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
    sizes=_SETTLED,
  ),
  Case(
    "svdvals",
    op="svd",
    call=jnp.linalg.svdvals,
    operands=lambda x: [x.rectangular()],
    residual=lambda a, values: residuals.distance(values, np.linalg.svd(a, compute_uv=False)),
    aspects=_ANY_ASPECT,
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
    "eigvals",
    op="eig",
    call=jnp.linalg.eigvals,
    operands=lambda x: [x.square()],
    residual=residuals.eigvals,
  ),
  Case(
    "fft",
    op="fft",
    call=jnp.fft.fft,
    operands=lambda x: [x.signals()],
    residual=lambda x, y: residuals.distance(y, np.fft.fft(x)),
    sizes=_FFT_LENGTHS,
  ),
  Case(
    "rfft",
    op="fft",
    call=jnp.fft.rfft,
    operands=lambda x: [x.signals().real],
    residual=lambda x, y: residuals.distance(y, np.fft.rfft(x)),
    kinds="f",
    sizes=_FFT_LENGTHS,
  ),
  Case(
    "irfft",
    op="fft",
    call=jnp.fft.irfft,
    operands=lambda x: [x.half_spectra()],
    residual=lambda x, y: residuals.distance(y, np.fft.irfft(x)),
    kinds="c",
    sizes=_FFT_LENGTHS,
  ),
  Case(
    "fft2",
    op="fft",
    call=jnp.fft.fft2,
    operands=lambda x: [x.rectangular()],
    residual=lambda x, y: residuals.distance(y, np.fft.fft2(x)),
    aspects=_ANY_ASPECT,
    kinds="c",
    sizes=_NOT_TUNED,
  ),
  Case(
    "matmul",
    op="matmul",
    call=jnp.matmul,
    operands=lambda x: [x.square(), x.square()],
    residual=lambda a, b, c: residuals.distance(c, a @ b),
    sizes=_PRODUCT_SIDES,
  ),
  Case(
    "matvec",
    op="matmul",
    call=jax.vmap(jnp.dot),
    operands=lambda x: [x.square(), x.signals()],
    residual=lambda a, x, y: residuals.distance(y, (a @ x[..., None])[..., 0]),
    kinds="c",
    sizes=_PRODUCT_SIDES,
  ),
  Case(
    "fused_solve",
    op="solve",
    call=jax_linalg.solve,
    operands=lambda x: [x.invertible(), x.right_hand_sides()],
    residual=residuals.solve,
    sizes=_BY_ROWS,
  ),
  Case(
    "fused_positive_solve",
    op="solve",
    call=lambda a, b: jax_linalg.solve(a, b, assume_a="pos"),
    operands=lambda x: [x.positive_definite(), x.right_hand_sides()],
    residual=residuals.solve,
    sizes=_NOT_TUNED,
  ),
  Case(
    "fused_inv",
    op="solve",
    call=jax_linalg.inv,
    operands=lambda x: [x.invertible()],
    residual=residuals.inv,
    sizes=_NOT_TUNED,
  ),
  Case(
    "slogdet",
    op="det",
    call=jax_linalg.slogdet,
    operands=lambda x: [x.invertible()],
    residual=residuals.slogdet,
    sizes=_NOT_TUNED,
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
    operands=lambda x: [x.rectangular()],
    residual=residuals.polar,
    aspects=("square", "tall"),
  ),
  _of_solver("solve_banded", "solve_banded", _LENGTHS),
  _of_solver("solveh_banded", "solveh_banded", _LENGTHS),
  _of_solver("solve_block_tridiagonal", "block_tridiagonal", Sizes((2, 4, 8, 16, 32), (2, 4, 8))),
  _of_solver("cholesky_update", "cholesky_update", Sizes()),
  Case(
    "hermitian_function",
    op="eigh",
    call=lambda a: jax_linalg.hermitian_function(a, jnp.log),
    operands=lambda x: [x.positive_definite()],
    residual=lambda a, logarithm: residuals.expm(logarithm, a),
    sizes=_NOT_TUNED,
  ),
)

CASES = {case.name: case for case in _TABLE}

# The cases of the plugin's own functions, by a name that need not tell them from JAX's.
FUNCTION_CASES = {
  "solve": "fused_solve",
  "solve_pos": "fused_positive_solve",
  "inv": "fused_inv",
  **{name: name for name in ("det", "slogdet", "expm", "sqrtm", "polar", "hermitian_function")},
}

# Not one call, but a program of many.
REGION = Case("region", "lu", program.covariances, program.operands, program.residual)
