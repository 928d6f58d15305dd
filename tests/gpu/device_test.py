"""What only real devices can show. It runs on the default backend, whichever that is."""

import contextlib

import jax
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jax_linalg
import random_programs
from accuracy import assert_same_bits
from jax_features import has
from jax_linalg._plugin import platforms
from jax_linalg._tools.cases import CASES, REGION, tolerance
from jax_linalg._tools.inputs import Inputs
from op_examples import EXAMPLES, primitive_of
from regions import count_regions, forcing_regions
from serving import GPU_CASES, lower, run_kernel, run_second_body

pytestmark = pytest.mark.usefixtures("forced")

PRIMITIVES = {op: primitive_of(op) for op in EXAMPLES}


def every_op(operands):
  return {op: PRIMITIVES[op](*args) for op, args in operands.items()}


def operands_of(*batch):
  return {op: example.args(*batch, dtype=np.float32) for op, example in EXAMPLES.items()}


def assert_right(case, batches, run=run_kernel):
  operands = [case.operands(inputs) for inputs in batches]
  results = run(case.kernel, lambda operands: [case.call(*x) for x in operands], operands)
  for inputs, given, result in zip(batches, operands, results, strict=True):
    assert case.error(given, result) <= tolerance(inputs), (inputs.dtype, inputs.m, inputs.n)


@pytest.mark.parametrize("name", [n for n in GPU_CASES if n != "ormqr" or has("ormqr")])
def test_every_kind_of_launch_is_right(name):
  """Threads, parts of warps and blocks, in batches small enough for compute-sanitizer."""
  case = CASES[name]
  shapes = [(131, 3, 3), (19, 7, 7), (5, 17, 17), (2, 32, 32)]
  if case.op == "fft":  # No prime factor may be above 7.
    shapes[2:] = [(5, 30, 30), (2, 128, 128)]
  shapes += [(5, 4, 9)] * ("tall" in case.aspects) + [(5, 9, 4)] * ("wide" in case.aspects)
  dtypes = dict.fromkeys([case.dtypes[0], case.dtypes[-1]])  # The narrowest and the widest.
  batches = [Inputs(dtype, *shape, rhs=2) for dtype in dtypes for shape in shapes]
  if name == "hessenberg":
    batches.append(Inputs("complex128", 2, 130))  # Beyond shared memory.
  assert_right(case, batches)


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="a CPU has none")
@pytest.mark.parametrize("name", ["lu", "fused_solve", "fused_inv", "eigh", "eigvalsh", "svd"])
def test_every_kind_of_launch_of_a_second_body_is_right(name):
  case = CASES[name]
  shapes = [(19, 3, 3), (9, 12, 12), (5, 17, 17), (2, 32, 32)]
  shapes += [(5, 4, 19), (5, 19, 4)] * ("tall" in case.aspects)
  batches = [Inputs(dtype, *shape, rhs=2) for dtype in case.dtypes[::3] for shape in shapes]
  if name == "svd":  # A block in shared memory, and one in a workspace.
    batches += [Inputs("float32", 2, 72), Inputs("complex128", 1, 88)]
  assert_right(case, batches, run_second_body)


def test_every_kind_of_launch_of_a_product_is_right():
  shapes = [(131, 2), (131, 4), (131, 8), (19, 12)]
  dtypes = "float32", "complex128"
  assert_right(CASES["matmul"], [Inputs(dtype, *shape) for dtype in dtypes for shape in shapes])


needs_regions = pytest.mark.skipif(not platforms.can_form_regions(), reason="JAX is too old")


@needs_regions
@pytest.mark.parametrize(
  "inputs",
  [Inputs("float32", 131, 2), Inputs("complex128", 9, 4), Inputs("complex128", 65, 16)],
  ids=["narrow", "wide", "in a workspace"],
)
@pytest.mark.parametrize("is_interpreted", [False, True])
def test_every_kind_of_launch_of_a_region_is_right(inputs, is_interpreted):
  operands = REGION.operands(inputs)
  switch = jax_linalg.disabled("machine_code") if is_interpreted else contextlib.nullcontext()
  with forcing_regions(), switch:
    lowered = lower(REGION.call, *operands)
  assert count_regions(lowered.as_text()) == 1
  assert REGION.error(operands, lowered.compile()(*operands)) <= tolerance(inputs)


@needs_regions
@pytest.mark.skipif(jax.default_backend() == "cpu", reason="tests/regions does that")
def test_random_programs_agree_with_stock():
  with jax.default_matmul_precision("highest"):
    programs = (random_programs.draw(seed, random_programs.FOR_A_GPU) for seed in range(50))
    assert sum(bool(random_programs.check(program)) for program in programs) >= 25


@pytest.mark.parametrize("name", ["schur", "hessenberg"])
def test_ops_that_stock_lacks_on_gpus_work_beyond_shared_memory(name):
  assert_right(CASES[name], [Inputs(dtype, 3, 300) for dtype in ("float32", "complex128")])


def test_replays_of_a_loop_see_their_own_operands():
  # XLA records such a program as a command buffer, and later only patches its addresses.
  operands = operands_of(5, 70)
  expected = run_kernel("eig", every_op, operands)
  loop = jax.jit(lambda operands: lax.map(every_op, operands))
  for shift in range(4):

    def rolled(tree, shift=shift):
      return jax.tree.map(lambda x: np.roll(x, shift, axis=0), tree)

    assert_same_bits(loop(rolled(operands)), rolled(expected))


def test_every_device_gives_the_same_bits_alone_or_on_its_shard():
  devices = jax.local_devices()
  operands = operands_of(70 * len(devices))
  expected = run_kernel("eig", every_op, operands)
  places = [devices[-1]]
  if has("batch partitioning"):
    places.append(NamedSharding(Mesh(np.array(devices), ("batch",)), PartitionSpec("batch")))
  for place in places:
    assert_same_bits(run_kernel("eig", every_op, jax.device_put(operands, place)), expected)
