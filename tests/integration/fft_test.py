"""FFTs on CPU: every length, what is built on them, and JAX's transformations."""

import jax
import jax.numpy as jnp
import jax.scipy.fft
import jax.scipy.signal
import numpy as np
import pytest
import scipy.fft
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import fourier
import hlo
from accuracy import assert_close, assert_same_bits
from fourier import KINDS, PRECISIONS, Transform, assert_all_accurate, run_transforms
from fresh_process import run_python
from jax_linalg import _jax, disabled, explain
from jax_linalg._plugin import platforms
from serving import lower, run_kernel, run_stock, served_ops

pytestmark = pytest.mark.usefixtures("without_regions")

every_precision = pytest.mark.parametrize("precision", PRECISIONS)
every_kind = pytest.mark.parametrize("kind", KINDS)
forced = pytest.mark.usefixtures("forced")

EPS = np.finfo(np.float64).eps


def run_without_stock(f, *args):
  """For functions whose choice of transforms is up to JAX."""
  lowered = lower(f, *args)
  assert served_ops(lowered.as_text()) and "stablehlo.fft" not in lowered.as_text()
  return jax.tree.map(np.asarray, lowered.compile()(*args))


@forced
@every_precision
@every_kind
def test_every_length_up_to_300(kind, precision):
  assert_all_accurate([Transform(kind, (n,), (17,)) for n in range(1, 301)], precision)


@forced
@every_precision
def test_convolutions_reach_both_ends_of_the_range(precision):
  fourier.assert_impulses_reach_both_ends_of_the_range((61, 67, 134, 509), precision)


@forced
@every_precision
def test_a_spread_of_long_lengths(precision):
  smooth = (343, 360, 512, 1000, 1024, 2048, 2187, 3125, 4096, 5040)
  large_radices = (11 * 13 * 17, 61 * 61, 59 * 64)
  by_convolution = (509, 1021, 2 * 1021, 67 * 67, 4099)
  lengths = (*smooth, *large_radices, *by_convolution)
  assert_all_accurate([Transform(k, (n,), (17,)) for k in KINDS for n in lengths], precision)


@forced
@every_precision
def test_a_few_long_transforms_are_spread_across_the_lanes(precision):
  lengths = (128, 256, 272, 289, 360, 512, 1000, 1024, 61 * 61, 4096, 3**8, 15015, 16381, 2**14)
  transforms = [Transform(kind, (n,), (1 + n % 2,)) for kind in KINDS for n in lengths]
  assert_all_accurate(transforms, precision)


@forced
@every_precision
@pytest.mark.parametrize("batch, by_axis", [((17,), False), ((), True)], ids=["whole", "by axis"])
def test_several_axes(batch, by_axis, precision):
  shapes = [(8, 8), (5, 7), (1, 6), (6, 1), (67, 4), (3, 67), (2, 3, 4), (4, 1, 5), (11, 6, 9)]
  transforms = [Transform(kind, lengths, batch) for kind in KINDS for lengths in shapes]
  assert ("fft_columns" in assert_all_accurate(transforms, precision)) == by_axis


@forced
@every_precision
def test_several_axes_that_leave_the_cache(precision):
  shapes = [(128, 130), (300, 67), (20, 33, 40)]
  transforms = [Transform(kind, lengths, (3,)) for kind in KINDS for lengths in shapes]
  assert "fft_columns" in assert_all_accurate(transforms, precision)


@every_precision
def test_the_routes_serve_large_batches_up_to_length_1024(precision):
  if platforms.loaded["cpu"].vector_bytes < 8 * np.dtype(precision).itemsize:
    pytest.skip("with fewer than eight lanes, stock JAX is faster at some of these")
  shapes = [(8,), (100,), (127,), (512,), (1000,), (1024,), (16, 16)]
  assert_all_accurate([Transform(k, s, (64,)) for k in KINDS for s in shapes], precision)


def test_a_very_long_transform_is_left_to_stock():
  (call,) = explain(jnp.fft.fft, np.ones(2**15, np.complex64))
  assert call.op == "fft" and "length" in call.reason


@forced
@pytest.mark.parametrize("n", [1, 2, 8, 9, 67, 134])
def test_irfft_reads_no_imaginary_part_that_symmetry_makes_zero(n):
  f = Transform("irfft", (n,))
  x = f.operand(np.float64)
  spoilt = x.copy()
  spoilt.imag[:, [0] if n % 2 else [0, -1]] = np.nan
  (expected, result), _ = run_transforms([f, f], [x, spoilt])
  assert_same_bits(result, expected)


@forced
def test_no_operand_is_overwritten():
  shapes = [((12,), (19,)), ((67,), (19,)), ((512,), ()), ((4, 6), (19,)), ((4, 6), ())]
  transforms = [Transform(kind, *shape) for kind in KINDS for shape in shapes]
  operands = [f.operand(np.float32) for f in transforms]
  arrays = [jnp.array(x) for x in operands]
  run_transforms(transforms, arrays)
  assert_same_bits(list(map(np.asarray, arrays)), operands)


@forced
@pytest.mark.parametrize("n, batch", [(13, 19), (67, 19), (512, 3), (4096, 19)])
def test_nan_spares_the_other_rows(n, batch):
  transforms = [Transform(kind, (n,), (batch,)) for kind in KINDS]
  clean = [f.operand(np.float32) for f in transforms]
  spoilt = [np.where(np.arange(batch)[:, None] == 1, np.nan, x) for x in clean]
  results, _ = run_transforms(transforms * 2, clean + spoilt)
  for expected, result in zip(results[: len(KINDS)], results[len(KINDS) :], strict=True):
    assert np.isnan(result[1]).all()
    assert_same_bits(np.delete(result, 1, axis=0), np.delete(expected, 1, axis=0))


@forced
@every_kind
def test_an_empty_batch_gives_an_empty_result(kind):
  f = Transform(kind, (4, 6), (3, 0))
  x = f.operand(np.float32)
  assert_same_bits(np.asarray(jax.jit(f)(x)), run_stock(f, x))


@forced
@every_kind
def test_vmap_over_any_axis(kind):
  f = Transform(kind, (3, 10))
  x = f.operand(np.float64)
  for axis in range(3):
    f.assert_accurate(x, run_kernel(f.kernel, jax.vmap(f, axis), np.moveaxis(x, 0, axis)))


@forced
@every_kind
@pytest.mark.parametrize("lengths", [(1,), (8,), (9,), (4, 6), (3, 2, 5)], ids=str)
def test_derivative_is_the_transform_and_transpose_passes_the_dot_product_test(kind, lengths):
  f = Transform(kind, lengths)
  x, tangent = f.operand(np.float64), f.operand(np.float64, seed=1)
  y, derivative = run_kernel(f.kernel, lambda x, t: jax.jvp(f, (x,), (t,)), x, tangent)
  f.assert_accurate(tangent, derivative)

  (back,) = run_without_stock(jax.linear_transpose(f, x), derivative)
  gap = (y * derivative).sum().real - (x * back).sum().real
  assert abs(gap) <= 4 * EPS * np.log2(y.size) * np.linalg.norm(y) * np.linalg.norm(derivative)


@forced
@pytest.mark.parametrize(
  "name, options",
  [
    ("fft", {"n": 20, "axis": 0, "norm": "ortho"}),
    ("ifft2", {"s": (5, 7), "norm": "forward"}),
    ("rfftn", {"axes": (2, 0)}),
    ("irfft", {"n": 9, "axis": 1}),
    ("hfft", {}),
    ("ihfft", {}),
  ],
)
def test_numpys_options(name, options):
  x = np.random.default_rng(0).standard_normal((17, 6, 10))
  result = run_without_stock(lambda x: getattr(jnp.fft, name)(x, **options), x)
  expected = getattr(np.fft, name)(x, **options)
  assert_close(result, expected, 4 * EPS * np.log2(x.size))


@pytest.mark.parametrize("name", ["dct", "idct"])
def test_cosine_transforms(name):
  x = np.random.default_rng(0).standard_normal((64, 30))
  result = run_without_stock(getattr(jax.scipy.fft, name), x)
  assert_close(result, getattr(scipy.fft, name)(x), 4 * EPS * np.log2(30))


def test_fftconvolve():
  a, b = np.random.default_rng(0).standard_normal((2, 64, 25))
  result = run_without_stock(lambda a, b: jax.scipy.signal.fftconvolve(a, b, axes=[1]), a, b)
  expected = np.array([np.convolve(*pair) for pair in zip(a, b, strict=True)])
  assert_close(result, expected, 3 * 4 * EPS * np.log2(49))  # It takes three transforms.


def test_six_independent_chains_in_one_program_finish():
  script = """
    import os
    # Stock JAX has deadlocked when there were more calls than threads.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    import jax.numpy as jnp, numpy as np
    from serving import lower

    def chain(x):
      for _ in range(4):
        x = jnp.fft.irfft2(jnp.fft.rfft2(x))
      return x

    xs = list(np.random.default_rng(0).uniform(-1, 1, (6, 8, 128, 128)).astype(np.float32))
    lowered = lower(lambda xs: [chain(x) for x in xs], xs)
    assert "@jax_linalg_rfft" in lowered.as_text() and "stablehlo.fft" not in lowered.as_text()
    program = lowered.compile()
    for _ in range(10):
      np.testing.assert_allclose(program(xs), xs, rtol=0, atol=8 * 4 * 14 * 2.0**-23)
    print("finished")
  """
  assert run_python(script)[0] == "finished\n"


def run_sharded(f, x, spec, axis_type=AxisType.Auto):
  """The result, the kernels called, and how many of each collective there are."""
  mesh = jax.make_mesh((4, 2), ("x", "y"), axis_types=(axis_type,) * 2)
  x = jax.device_put(x, NamedSharding(mesh, spec))
  compiled = lower(f, x).compile()
  text = compiled.as_text()
  return compiled(x), served_ops(text), hlo.collectives(text)


@forced
@every_kind
@pytest.mark.parametrize(
  "lengths, batch", [((12,), (8, 6)), ((4, 6), (32, 6)), ((50, 60), (4, 2)), ((3, 4, 5), (4, 2))]
)
def test_a_sharded_batch_has_no_collective(kind, lengths, batch):
  f = Transform(kind, lengths, batch)
  x = f.operand(np.float32)
  result, kernels, collectives = run_sharded(f, x, P("x", "y"))
  assert f.kernel in kernels and not collectives
  assert result.sharding.shard_shape(result.shape)[:2] == (batch[0] // 4, batch[1] // 2)
  f.assert_accurate(x, np.asarray(result))


@forced
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_batch_has_no_collective_where_the_last_axis_could_be_sharded(axis_type):
  f = Transform("fft", (64,), (8, 6))
  x = f.operand(np.float32)
  result, kernels, collectives = run_sharded(f, x, P("x", "y"), axis_type)
  assert not collectives and (kernels or axis_type == AxisType.Auto)
  f.assert_accurate(x, np.asarray(result))


@forced
@every_kind
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("lengths", [(64,), (8, 8, 64)], ids=str)
def test_any_sharded_axis_is_gathered_no_more_than_in_stock(kind, lengths, axis, request):
  if (kind, lengths, axis) == ("fft", (64,), 2) and not _jax.STOCK_SPLITS_FFT_BATCHES:
    reason = "a sharded batch, which this JAX gathers, looks the same during lowering"
    request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
  if kind == "irfft":
    lengths = (*lengths[:-1], 126)  # Its operand's last axis is then 64 too.
  f = Transform(kind, lengths, (8, 8)[len(lengths) - 1 :])
  x, spec = f.operand(np.float32), P(*[None] * axis, ("x", "y"))
  result, _, collectives = run_sharded(f, x, spec)
  with disabled():
    stock_result, _, stock_collectives = run_sharded(f, x, spec)
  assert collectives <= stock_collectives
  assert_close(np.asarray(result), np.asarray(stock_result), 4 * 2.0**-23 * np.log2(x.size))
