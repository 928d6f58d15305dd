"""A GPU's generated kernels. The emulator runs their LLVM IR, through the real handler."""

import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable

import jax_linalg
import random_programs
import vendor_code
from accuracy import assert_close
from everyday_operands import definite, normal
from examples import workloads
from generated_code import (
  assert_same_numbers,
  count_generated,
  loading,
  lower_with_regions,
  run_interpreted,
)
from jax_linalg.__main__ import main
from jax_linalg._plugin import platforms
from jax_linalg._regions import call
from jax_linalg._regions.costs.gpu import hopeful_table
from jax_linalg._regions.targets import ELEMENTWISE_ROW, GENERATED_ROW, TABLE_ROW
from jax_linalg._routing import machines, tables_in_use
from jax_linalg._routing.table import Crossover, Table
from jax_linalg._tools import program
from regions import count_regions, forcing_regions, mapped_on_copies, operations_outside
from serving import DTYPES, lower, run_stock

MORE_THAN_THE_GRID = 200  # The emulator has at most three blocks of 64 threads.


def run_generated(f, *args):
  """`f(*args)` as NumPy arrays, having checked that each region loaded and ran its own kernel."""
  lowered = lower_with_regions(f, *args)
  with loading() as loaded:
    results = jax.tree.map(np.asarray, lowered.compile()(*args))
  assert len(loaded) == count_generated(lowered.as_text()) == count_regions(lowered.as_text())
  return results


def assert_right_in_both_forms(f, *args, tolerance=1e-5):
  results = run_generated(f, *args)
  assert_close(results, run_stock(f, *args), tolerance)
  assert_same_numbers(results, run_interpreted(f, *args))


def test_random_programs_agree_with_stock(generated):
  first = 2000 + 10 * ["cuda", "rocm", "radeon", "t4"].index(os.environ["JL_EMULATE"])
  for seed in range(first, first + 6):
    random_programs.check(random_programs.draw(seed, random_programs.FOR_A_GPU))
  assert len(generated) >= 3


def filtered(a, series):
  def step(x, y):
    x = jnp.tanh(jnp.linalg.solve(a, x + y))
    return x, x

  return lax.scan(step, series[0], series)


@pytest.mark.parametrize("batch", [1, 64, MORE_THAN_THE_GRID])
def test_a_loop_is_one_launch_for_any_batch(batch):
  args = definite(batch, 3), normal(batch, 20, 3)
  text = lower_with_regions(jax.vmap(filtered), *args).as_text()
  assert count_regions(text) == 1 and "while" not in operations_outside(text)
  assert_right_in_both_forms(jax.vmap(filtered), *args)


def test_the_threads_of_a_warp_are_neighbours_in_a_long_series_but_not_in_a_small_matrix():
  f, args = jax.vmap(jax.vmap(filtered)), (definite(15, 3).reshape(3, 5, 3, 3), normal(3, 5, 20, 3))
  layouts = re.findall(
    r"dense<\[([\d, ]+)\]> : tensor<4xindex>", lower_with_regions(f, *args).as_text()
  )
  assert sorted(layouts) == ["1, 0, 3, 2", "1, 0, 3, 2", "3, 2, 1, 0"]
  assert_right_in_both_forms(f, *args)


def test_series_of_keys_truths_and_complex_numbers():
  def example(keys, truths, numbers):
    def step(z, given):
      key, truth, number = given
      z = jnp.where(truth, z / 2, number) + jax.random.uniform(key, dtype="float32")
      return z, (z, z.real > 0, jax.random.key_data(jax.random.fold_in(key, 1)))

    return lax.scan(step, numbers[0], (keys, truths, numbers))

  x = normal(7, 150)
  keys = jax.random.split(jax.random.key(0), x.shape)
  assert_right_in_both_forms(jax.vmap(example), keys, x > 0, (x * (1 + 2j)).astype("complex64"))


def test_the_gradient_that_tune_checks_has_series_a_workspace_and_a_sum(generated):
  f, series = program.slopes_of_a_filter, normal(MORE_THAN_THE_GRID, 40)
  assert_close(run_generated(f, series), run_stock(f, series), 1e-5)
  layout = max((region.layout for region in generated), key=lambda x: x.workspace_bytes)
  assert layout.workspace_bytes
  assert {buffer.sums for buffer in layout.transposed} > {"none"}


def test_the_gradient_of_a_kalman_filter():
  f, (*model, series) = workloads.kalman_grad(5)
  args = (*model, series[:, :3])
  assert_close(run_generated(f, *args), run_stock(f, *args), 1e-4)


def test_sums_over_the_batch_at_each_step_and_over_all_steps():
  def f(x):
    def step(carried, _):
      x, total = carried
      return (jnp.sin(x) + 1, total + x.sum(0)), (x * x).sum(0)

    return lax.scan(step, (x, jnp.zeros(3, x.dtype)), length=9)

  x = normal(MORE_THAN_THE_GRID, 3)
  assert_close(run_generated(f, x), run_stock(f, x), 1e-6)


def test_threads_leave_a_loop_one_by_one_and_drop_writes_that_are_out_of_range():
  def example(x):
    def step(carried):
      i, x, counts = carried
      return i + 1, x / 2, counts.at[(50 * x).astype("int32")].add(1, mode="drop")

    first = jnp.int32(0), x, jnp.zeros(40, x.dtype)
    i, _, counts = lax.while_loop(lambda carried: carried[1] > 0.01, step, first)
    return i, counts, counts[i]

  assert_right_in_both_forms(jax.vmap(example), abs(normal(70)))


def test_draws_and_special_functions():
  def example(key):
    x = jax.random.normal(key, (2,), "float32")
    return (
      x,
      jax.random.gamma(key, 1 + x * x, dtype="float32"),
      lax.erf(x),
      jnp.sin(1e9 * x.round()),
    )

  assert_right_in_both_forms(jax.vmap(example), jax.random.split(jax.random.key(0), 9))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4])
def test_tiny_spectra_have_the_signs_of_their_own_kernels(n, dtype):
  a = definite(9, n).astype(dtype)
  if a.dtype.kind == "c":
    a += 0.1j * (np.triu(a, 1) - np.tril(a, -1))
  for op in jnp.linalg.eigh, jnp.linalg.svd:
    f = mapped_on_copies(lambda a, op=op: tuple(op(a)))
    text = lower_with_regions(f, a).as_text()
    assert text.count("custom_call") == count_regions(text)
    with jax_linalg.disabled("region"):
      expected = jax.tree.map(np.asarray, lower(f, a).compile()(a))
    assert_close(run_generated(f, a), expected, 1000 * np.finfo(dtype).eps)


def test_an_example_that_would_spill_heavily_is_left_to_teams():
  with forcing_regions():
    (region,) = jax_linalg.explain(program.covariances, definite(5, 20)).regions
  assert (region.runs_as, region.why_interpreted) == (
    "interpreted",
    "an example is too large for one thread",
  )


def test_code_is_loaded_once_also_from_a_serialised_executable():
  args = definite(5, 3), normal(5, 20, 3)
  compiled = lower_with_regions(jax.vmap(filtered), *args).compile()
  stored = serialize_executable.serialize(compiled)
  with loading() as loaded:
    again = serialize_executable.deserialize_and_load(*stored, execution_devices=jax.devices()[:1])
    results = [jax.tree.map(np.asarray, again(*args)) for _ in range(3)]
  assert len(loaded) == 1
  assert_same_numbers(results[-1], jax.tree.map(np.asarray, compiled(*args)))


def test_a_sharded_batch_runs_on_each_device():
  mesh = jax.sharding.Mesh(np.array(jax.devices()[:4]), ("batch",))
  sharding = jax.NamedSharding(mesh, jax.P("batch"))
  args = definite(12, 3), normal(12, 20, 3)
  results = run_generated(jax.vmap(filtered), *jax.device_put(args, sharding))
  assert_close(results, run_stock(jax.vmap(filtered), *args), 1e-5)


def test_damaged_code_is_an_error(monkeypatch):
  machine_code = call.machine_code
  monkeypatch.setattr(call, "machine_code", lambda region: machine_code(region)[:-1])
  with pytest.raises(Exception, match="jax_linalg_region: the program is damaged"):
    run_generated(program.covariances, definite(2, 2))


def test_llvm_compiles_for_both_vendors(generated):
  lower_with_regions(program.noisy_paths, normal(5, 2))
  lower_with_regions(jax.vmap(filtered), definite(5, 3), normal(5, 20, 3))
  for region in generated:
    ptx = vendor_code.ptx_of(region)
    assert b".target sm_75" in ptx and b".maxntid 64" in ptx and b".minnctapersm 1" in ptx
    assert b"ld.global" in ptx
    for gpu in vendor_code.WAVE_OF_64, vendor_code.WAVE_OF_32:
      code = vendor_code.compiled_for(gpu, region)
      assert gpu.cpu.encode() in code and b"hidden_hostcall_buffer" not in code


def forms(f, *args):
  text = lower(f, *args).as_text()
  return "generated" if count_generated(text) else "interpreted" if count_regions(text) else None


def test_generated_kernels_are_on_only_where_a_table_says_that_they_win():
  machine = machines.machine_of(platforms.loaded["cpu"])
  filters, paths = (program.covariances, definite(100, 3)), (program.noisy_paths, normal(100, 2))

  def with_rows(*rows):
    points = {"float32": [Crossover(10_000, 10, 0.5)]}
    with tables_in_use.on_trial(Table(machine, "made up", dict.fromkeys(rows, points))):
      return forms(*filters), forms(*paths), forms(program.covariances, definite(10, 3))

  assert with_rows() == (None, None, None)
  assert with_rows(TABLE_ROW) == ("interpreted", None, None)
  assert with_rows(TABLE_ROW, GENERATED_ROW) == ("generated", None, None)
  assert with_rows(GENERATED_ROW, ELEMENTWISE_ROW) == ("generated", "generated", None)
  wins, loses = ({"float32": [Crossover(10_000, 10, ratio)]} for ratio in (0.5, 2))
  with tables_in_use.on_trial(Table(machine, "made up", {TABLE_ROW: wins, GENERATED_ROW: loses})):
    assert forms(*filters) == "interpreted"


def test_explain_and_info_say_what_an_untuned_gpu_would_gain(capsys):
  def words(f, *args):
    return " ".join(str(jax_linalg.explain(f, *args)).split())

  said = words(program.covariances, definite(100, 3))
  assert re.search(r"gain from 1 generated kernel, in place of about \d+ launches", said)
  assert "would probably gain" not in words(lambda a: a @ a, normal(300, 300))
  with tables_in_use.on_trial(hopeful_table(machines.machine_of(platforms.loaded["cpu"]))):
    assert "would probably gain" not in words(program.covariances, definite(100, 3))
  assert main(["info"]) == 0 and "would gain most" in capsys.readouterr().out
