"""The table of the primitives that we take over. Internal to the plugin."""

from jax_linalg.ops import (
  cholesky,
  eig,
  eigh,
  fft,
  functions,
  lu,
  matmul,
  qr,
  svd,
  triangular_solve,
  tridiagonal_solve,
)
from jax_linalg.ops.machine import Machine
from jax_linalg.ops.op import Op, OpCall
from jax_linalg.ops.problem import AxisGrouping, Needs, Problem, Unsupported, Workload

__all__ = [
  "BY_PRIMITIVE",
  "OPS",
  "AxisGrouping",
  "Machine",
  "Needs",
  "Op",
  "OpCall",
  "Problem",
  "Unsupported",
  "Workload",
]

OPS = {
  op.name: op
  for op in (
    cholesky.CHOLESKY,
    triangular_solve.TRIANGULAR_SOLVE,
    lu.LU,
    lu.LU_PIVOTS_TO_PERMUTATION,
    qr.QR,
    qr.GEQRF,
    qr.HOUSEHOLDER_PRODUCT,
    qr.ORMQR,
    tridiagonal_solve.TRIDIAGONAL_SOLVE,
    eigh.EIGH,
    eigh.TRIDIAGONAL,
    svd.SVD,
    eig.HESSENBERG,
    eig.SCHUR,
    eig.EIG,
    fft.FFT,
    matmul.MATMUL,
    *functions.FUNCTIONS,
  )
}
BY_PRIMITIVE = {op.primitive_name or op.name: op for op in OPS.values()}
