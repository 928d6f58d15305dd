"""The example programs run on our kernels, and give what stock JAX gives."""

import contextlib

import jax
import numpy as np
import pytest

from accuracy import assert_close
from examples import everyday, memory, programs
from examples.workloads import WORKLOADS
from regions import count_regions, forcing_regions
from serving import lower, run_kernel, run_stock

# A kernel that the program must use, and a size that is quick.
PROGRAMS = {
  "kalman": ("matmul", 19, 5),
  "kalman_grad": ("matmul", 19),
  "local_gp_grad": ("cholesky", 19),
  "mpm_stress": ("svd", 99),
  "mpm_stress_grad": ("svd", 99),
  "normals": ("eigh", 300),
  "shampoo": ("eigh", 3),
  "mimo_ofdm": ("fft", 2),
  "adi_heat": ("tridiagonal_solve", 32, 3),
  "stability_map": ("eig", 6),
  "propagators": ("matmul", 5),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_error_is_no_larger_than_stocks(name):
  op, *size = PROGRAMS[name]
  with jax.enable_x64(False):
    f, args = WORKLOADS[name](*size)
    ours, stock = run_kernel(op, f, *args), run_stock(f, *args)
  wide = [
    np.asarray(x, x.dtype if x.dtype.kind == "i" else np.result_type(x.dtype, np.float64))
    for x in args
  ]
  exact = run_stock(f, *wide)
  for *results, truth in zip(*map(jax.tree.leaves, (ours, stock, exact)), strict=True):
    # A normal's sign is free. Quantiles, since a few inputs are nearly degenerate.
    unsigned = abs if name == "normals" else np.asarray
    our_error, stocks = (np.quantile(abs(unsigned(x) - unsigned(truth)), 0.99) for x in results)
    assert our_error <= 4 * stocks + 30 * np.finfo(np.float32).eps * abs(truth).max()


@pytest.mark.parametrize("name", ["riccati", "ilqr", "fem_tet4"])
def test_programs_with_much_between_their_kernels_are_one_region(name):
  f, args = programs.PROGRAMS[name](35)
  lowered = lower(f, *args)
  assert count_regions(lowered.as_text()) == 1 and "stablehlo.while" not in lowered.as_text()
  assert_close(lowered.compile()(*args), run_stock(f, *args), 1e-11)


# A batch that does not fill its last pack, and few steps.
SMALL_SIZES = {
  "slater": (35,),
  "fem_hex8": (203,),
  "particle_filter": (203, 5),
  "gmm_em": (403, 3),
  "hmm_forward_grad": (35, 20),
  "nbody_ensemble_f64": (35, 20),
  "heston_mc_greeks": (203, 20),
  "voxel_fit_lm": (203, 3),
  "voxel_fit_lm_sharded": (4 * 51, 3),
  "mppi_quadrotor": (99, 10),
  "shooting_mpc_single": (5, 10),
  "fill_buffer": (19, 500),
  "histogram": (35, 100),
  "grid_lookup": (4003,),
  "table_walk": (99, 10),
  "diffrax_steps_fixed": (19, 50),
  "diffrax_ts_adaptive": (19, 50),
}
# At such sizes and in double precision these gain little, so their regions are forced.
FORCED = ("particle_filter", "fill_buffer", "diffrax_steps_fixed", "diffrax_ts_adaptive")


@pytest.mark.parametrize("name", SMALL_SIZES)
def test_everyday_programs_run_in_regions(name):
  """In double precision, where rounding does not change a decision such as which bin to count."""
  f, args = (programs.PROGRAMS | everyday.PROGRAMS | memory.PROGRAMS)[name](*SMALL_SIZES[name])
  with forcing_regions() if name in FORCED else contextlib.nullcontext():
    lowered = lower(f, *args)
  assert count_regions(lowered.as_text())
  assert_close(lowered.compile()(*args), run_stock(f, *args), 1e-11, allow_non_finite=True)
