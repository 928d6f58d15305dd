"""Direct calls of the FFI targets: whatever they are given, they answer and never crash."""

import re
from functools import partial

import jax
import numpy as np
import pytest

from accuracy import assert_close
from fresh_process import run_python
from jax_linalg.ops import OPS
from op_examples import EXAMPLES, equation_of
from serving import run_kernel

pytestmark = pytest.mark.usefixtures("forced")

Spec = jax.ShapeDtypeStruct


def call(op, operands, results, **attributes):
  f = jax.jit(lambda *args: jax.ffi.ffi_call(f"jax_linalg_{op}", results)(*args, **attributes))
  return [np.asarray(result) for result in f(*operands)]


def assert_refused(problem, op, operands, results, **attributes):
  with pytest.raises(Exception, match=f"jax_linalg_{op}: .*{re.escape(problem)}"):
    call(op, operands, results, **attributes)


def f32(*shape):
  return np.zeros(shape, np.float32)


def c64(*shape):
  return np.zeros(shape, np.complex64)


def i32(*shape):
  return np.zeros(shape, np.int32)


def specs(*arrays):
  return [Spec(a.shape, a.dtype) for a in arrays]


ONE_AXIS = {"inverse": False, "has_a": False, "has_b": False}

# Fewer pivots or reflectors are a valid call.
MAY_BE_SHORTER = {("lu_pivots_to_permutation", 0), ("householder_product", 1), ("ormqr", 1)}


@pytest.mark.parametrize("op", EXAMPLES)
def test_each_op_checks_each_buffer(op):
  args, equation = EXAMPLES[op].args(3), equation_of(op)
  flags = OPS[op].flags(*(a.shape for a in args), **equation.params)
  flags |= ONE_AXIS if op == "fft" else {}
  results = specs(*(var.aval for var in equation.outvars))
  expected = run_kernel(op, partial(equation.primitive.bind, **equation.params), *args)
  assert_close(call(op, args, results, **flags), jax.tree.leaves(expected))

  buffers = [*args, *(np.zeros(r.shape, r.dtype) for r in results)]
  for i, buffer in enumerate(buffers):
    # An axis of 1 is too short for the other buffers, so unchecked it would be overrun.
    wrong = [*buffers[:i], buffer[..., :1], *buffers[i + 1 :]]
    if (op, i) not in MAY_BE_SHORTER:
      assert_refused("", op, wrong[: len(args)], specs(*wrong[len(args) :]), **flags)


A = f32(3, 4, 4)
QR = {"compute_q": True, "pivoting": False}
SOLVE = dict.fromkeys(("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"), True)


@pytest.mark.parametrize(
  "problem, op, operands, results, attributes",
  [
    ("takes 1 operands", "cholesky", [], [A], {}),
    ("takes 1 operands", "cholesky", [A] * 6, [A], {}),
    ("gives 1 results", "cholesky", [A], [A] * 6, {}),
    ("gives 2 results", "qr", [A], [A], QR),
    ("gives 1 results", "qr", [A], [A, A], {**QR, "compute_q": False}),
    ("operand 0 has the wrong dtype", "cholesky", [A.astype(np.float16)], [A], {}),
    ("operand 0 has the wrong dtype", "cholesky", [i32(4, 4)], [i32(4, 4)], {}),
    ("operand 0 has the wrong dtype", "lu_pivots_to_permutation", [f32(4)], [i32(4)], {}),
    ("operand 1 has the wrong dtype", "triangular_solve", [A.astype(float), A], [A], SOLVE),
    ("result 0 has the wrong dtype", "cholesky", [A.astype(np.complex64)], [A], {}),
    ("result 1 has the wrong dtype", "lu", [A], [A, f32(3, 4), i32(3, 4)], {}),
    ("operand 0 has too few axes", "cholesky", [f32()], [A], {}),
    ("result 0 has too few axes", "cholesky", [A], [f32(4)], {}),
    ("operand 0 has the wrong shape", "cholesky", [f32(4, 3)], [f32(4, 3)], {}),
    ("result 0 has the wrong batch shape", "cholesky", [A], [f32(4, 4)], {}),
    ("result 0 has the wrong batch shape", "cholesky", [f32(0, 4, 4)], [A], {}),
    ("operand 1 has the wrong batch shape", "triangular_solve", [A, A[:2]], [A], SOLVE),
    ("longer than 2^24", "geqrf", [f32(2**32 + 4, 0)], [A, f32(3, 4)], {}),
    ("b must match a", "triangular_solve", [A, f32(3, 2, 4)], [f32(3, 2, 4)], SOLVE),
    ("number of taus", "householder_product", [A, f32(3, 5)], [A], {}),
    ("attribute pivoting", "qr", [A], [A, A], {"compute_q": True}),
    ("attribute pivoting", "qr", [A], [A, A], {**QR, "pivoting": np.int32(0)}),
    ("attribute pivoting", "qr", [A], [A, A], {**QR, "pivoting": "no"}),
    ("attribute pivoting", "qr", [A], [A, A], {**QR, "pivoting": i32(2)}),
    ("real only for rfft", "fft", [f32(3, 8)], [c64(3, 8)], ONE_AXIS),
    ("real only for rfft", "rfft", [c64(3, 8)], [c64(3, 5)], ONE_AXIS),
    ("real only for rfft", "irfft", [f32(3, 5)], [f32(3, 8)], ONE_AXIS),
    ("real only for rfft", "fft_columns", [f32(8, 3)], [f32(8, 3)], {"inverse": False}),
    ("n / 2 + 1 points", "rfft", [f32(3, 8)], [c64(3, 4)], ONE_AXIS),
    ("n / 2 + 1 points", "irfft", [c64(3, 5)], [f32(3, 10)], ONE_AXIS),
    ("lengths must be served", "irfft", [c64(2**14 + 1)], [f32(2**15)], ONE_AXIS),
    ("lengths must be served", "fft", [c64(2**14 + 1)], [c64(2**14 + 1)], ONE_AXIS),
    ("lengths must be served", "fft_columns", [c64(2**15, 1)], [c64(2**15, 1)], {"inverse": True}),
    ("result 0 has the wrong dtype", "rfft", [f32(3, 8)], [f32(3, 5)], ONE_AXIS),
    ("result 0 has the wrong dtype", "irfft", [c64(3, 5)], [c64(3, 8)], ONE_AXIS),
    ("operand 0 has too few axes", "fft", [c64(8)], [c64(8)], {**ONE_AXIS, "has_b": True}),
    ("operand 0 has too few axes", "fft_columns", [c64(8)], [c64(8)], {"inverse": False}),
    ("wrong shape", "rfft", [f32(3, 8)], [c64(2, 5)], {**ONE_AXIS, "has_a": True}),
    ("wrong shape", "fft_columns", [c64(8, 3)], [c64(8, 2)], {"inverse": False}),
    ("attribute has_a", "fft", [c64(8)], [c64(8)], {"inverse": False}),
  ],
)
def test_malformed_call_is_refused(problem, op, operands, results, attributes):
  assert_refused(problem, op, operands, specs(*results), **attributes)


def test_empty_operands_give_identities():
  assert call("cholesky", [f32(0, 4, 4)], specs(f32(0, 4, 4)))[0].shape == (0, 4, 4)
  a = f32(3, 4, 0)
  _, _, permutation = call("lu", [a], specs(a, i32(3, 0), i32(3, 4)))
  assert (permutation == np.arange(4)).all()
  q, _ = call("qr", [a], specs(A, a), **QR)
  assert (q == np.eye(4)).all()
  (q,) = call("householder_product", [A, f32(3, 0)], specs(A))
  assert (q == np.eye(4)).all()


def test_pivots_out_of_range_stay_in_their_row():
  pivots = np.array([[0, 1, 2], [2**31 - 1, -(2**31), 3], [-1, -4, 4], [0, 1, 2]], np.int32)
  (permutation,) = call("lu_pivots_to_permutation", [pivots], specs(pivots))
  assert ((permutation >= 0) & (permutation < 3)).all()
  assert (permutation[[0, -1]] == np.arange(3)).all()


def test_a_permutation_may_not_overwrite_its_pivots():
  pivots = np.array([[2, 2, 3, 3]], np.int32)
  target, result = "jax_linalg_lu_pivots_to_permutation", Spec(pivots.shape, pivots.dtype)
  with pytest.raises(Exception, match="apart from them"):
    np.asarray(jax.jit(jax.ffi.ffi_call(target, result, input_output_aliases={0: 0}))(pivots))


def test_failed_scratch_allocation_is_an_error():
  script = """
    import resource, jax, numpy as np

    def expm(a):
      return jax.ffi.ffi_call("jax_linalg_expm", jax.ShapeDtypeStruct(a.shape, a.dtype))(a)

    small, large = (jax.device_put(np.zeros((n, n), np.float32)) for n in (4, 4096))
    expm_small, expm_large = (jax.jit(expm).lower(a).compile() for a in (small, large))
    expm_small(small).block_until_ready()

    # Room for the result of 64 MiB, but not for a pack of four or more such matrices.
    with open("/proc/self/statm") as statm:
      in_use = int(statm.read().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (224 << 20), limits[1]))
    try:
      expm_large(large).block_until_ready()
    except Exception as error:
      print(error)
    assert (np.asarray(expm_small(small)) == np.eye(4)).all()
  """
  stdout, _ = run_python(script, MALLOC_ARENA_MAX="1")
  assert re.search(r"RESOURCE_EXHAUSTED.*jax_linalg_expm: cannot allocate \d+ bytes", stdout)
