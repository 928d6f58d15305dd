"""`compare` runs a program with and without the plugin. No test here depends on a real time."""

import dataclasses
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jax_linalg
from jax_linalg._explain import compare, differences, turns
from sharded import mesh_of

A = np.random.default_rng(0).uniform(-1, 1, (64, 3, 3)) + 4 * np.eye(3)


@pytest.fixture(autouse=True)
def fewest_rounds(monkeypatch):
  monkeypatch.setattr(compare, "_SECONDS", 0)


def test_a_change_of_sign_is_named_and_hides_no_other_result():
  def notes(vectors, values):
    stock = {"vectors": A, "values": A[0]}
    plugin = {"vectors": vectors, "values": values}
    largest = differences.largest_difference(stock, plugin)
    return " ".join(differences.notes_on(largest, stock, plugin))

  assert notes(A, A[0]) == ""
  assert "only in signs" in notes(-A, A[0]) and "other results agree" in notes(-A, A[0])
  assert notes(A + 9, A[0] + 1) == "`values` also differs by more than rounding."


def test_a_result_in_place_of_the_function_is_a_clear_error():
  with pytest.raises(TypeError, match="the function and then its arguments"):
    jax_linalg.compare(A)


def words_of(comparison):
  return " ".join(str(comparison).split())


def assert_agrees_with_our_kernels(comparison):
  assert comparison.uses_plugin and comparison.difference.relative < 1e-13


def test_one_version_is_stock_and_the_other_is_ours(monkeypatch):
  versions, stock_compile = [], compare._compile

  def noting(*args):
    versions.append(stock_compile(*args))
    return versions[-1]

  monkeypatch.setattr(compare, "_compile", noting)
  f = jax.jit(jnp.linalg.inv)
  f(A)  # What JAX has cached must not stand in for either version.
  comparison = jax_linalg.compare(f, A)
  assert [version.uses_plugin for version in versions] == [False, True]
  assert 0 < comparison.difference.relative < 1e-13
  assert comparison.speedup == comparison.stock_time / comparison.plugin_time


def test_takes_pytrees_static_arguments_and_keys():
  @partial(jax.jit, static_argnums=2, static_argnames="mode")
  def f(tree, key, size, *, mode):
    noise = jax.random.uniform(key, (size, size))
    return {"r": jnp.linalg.qr(tree["a"][0] + noise, mode=mode), "key": jax.random.split(key)}

  tree = {"a": [A], "unused": np.ones(2)}
  comparison = jax_linalg.compare(f, tree, jax.random.key(0), 3, mode="r")
  assert_agrees_with_our_kernels(comparison)
  assert comparison.difference.where == "result['r']"


def test_donated_arguments_stay_valid():
  a = jnp.asarray(A)
  assert_agrees_with_our_kernels(jax_linalg.compare(jax.jit(jnp.linalg.inv, donate_argnums=0), a))
  np.testing.assert_array_equal(a, A)


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_takes_sharded_arrays_beside_others(kind):
  def f(a, scale, key):
    return jax.lax.linalg.triangular_solve(a, a * scale + jax.random.uniform(key) / 9)

  mesh = mesh_of(kind)
  a = jax.device_put(A, NamedSharding(mesh, P(("x", "y"))))
  with jax.set_mesh(mesh):
    assert_agrees_with_our_kernels(jax_linalg.compare(f, a, np.ones(()), jax.random.key(0)))


def test_nans_in_the_same_places_are_no_difference():
  comparison = jax_linalg.compare(jnp.linalg.cholesky, np.concatenate([A, -A[:1]]))
  assert_agrees_with_our_kernels(comparison)
  assert "Both versions give 6 NaNs in the same places." in words_of(comparison)


def test_a_program_that_the_plugin_leaves_alone_differs_only_by_noise():
  comparison = jax_linalg.compare(lambda x: (jnp.sin(x), "a label"), np.ones(3))
  assert comparison.is_noise and not comparison.uses_plugin
  assert "runs no part of this program" in words_of(comparison)
  assert "The results are equal." in words_of(comparison)


def test_refuses_what_it_cannot_run():
  with pytest.raises(TypeError, match="needs real arrays"):
    jax_linalg.compare(jnp.sin, jax.ShapeDtypeStruct((3,), np.float32))
  with pytest.raises(TypeError, match="needs real arrays"):
    jax.jit(partial(jax_linalg.compare, jnp.sin))(A)
  with pytest.raises(ValueError, match="returns no array"):
    jax_linalg.compare(lambda a: None, A)


@pytest.mark.parametrize(
  "stock, plugin, absolute, relative, mismatches",
  [
    ([1.0, -4.0], [2.0, -4.0], 1, 0.25, 0),
    ([np.nan, np.inf, 2.0], [np.nan, np.inf, 1.0], 1, 0.5, 0),
    ([np.nan, np.inf, 1.0], [1.0, -np.inf, 1.0], 0, math.inf, 2),
    ([0.0], [1e-9], 1e-9, math.inf, 0),
    ([2j], [1j], 1, 0.5, 0),
    ([True, False], [True, True], 1, 1, 0),
    ([2**62], [2**62 + 1], 1, 2.0**-62, 0),
    (np.uint8([1, 4]), np.uint8([3, 4]), 2, 0.5, 0),
    (np.array([2, 1], jnp.bfloat16), np.array([2, 2], jnp.bfloat16), 1, 0.5, 0),
    ([], [], 0, 0, 0),
  ],
)
def test_the_largest_difference(stock, plugin, absolute, relative, mismatches):
  sides = ({"x": np.asarray(side), "equal": np.ones(2)} for side in (stock, plugin))
  found = differences.largest_difference(*sides)
  assert dataclasses.astuple(found)[:4] == ("x", absolute, relative, mismatches)


@pytest.mark.parametrize(
  "one, other, is_noise",
  [
    ([1.0, 1.0, 1.0, 1.0], [1.02, 1.02, 1.02, 1.02], True),
    ([1.0, 1.1, 1.4, 1.6], [1.2, 1.3, 1.5, 1.7], True),
    ([1.0] * 7 + [9.0], [1.2] * 8, False),
  ],
)
def test_tells_noise_from_a_real_difference(one, other, is_noise):
  assert turns.differ_only_by_noise(one, other) == is_noise
  assert turns.differ_only_by_noise(other, one) == is_noise


def reporting(stock_time, plugin_time, is_noise=False, relative=2e-7, mismatches=0):
  difference = differences.Difference("result['<x>']", 1e-6, relative, mismatches, 1e-7)
  return compare.Comparison(stock_time, plugin_time, 0.25, 0.5, is_noise, difference, 0, True)


def test_prints_the_answer_first():
  assert str(reporting(3e-3, 5e-4)).splitlines()[:5] == [
    "This program is 6.0 times as fast with jax-linalg.",
    "",
    "               stock JAX  jax-linalg",
    "Time per call  3 ms       500 us",
    "Compile time   250 ms     500 ms",
  ]


@pytest.mark.parametrize(
  "comparison, words",
  [
    (reporting(0.125, 0.0625), "repaid after 4 calls"),
    (reporting(1, 2), "takes 2.0 times as long with jax-linalg"),
    (reporting(1, 1.1, is_noise=True), "only noise"),
    (reporting(2, 1), "as rounding can explain"),
    (reporting(2, 1, relative=0.1), "more than a few roundings"),
    (reporting(2, 1, relative=math.inf, mismatches=3), "a NaN or an infinity in 3 places"),
  ],
  ids=range(6),
)
def test_says_the_same_in_a_terminal_and_a_notebook(comparison, words):
  page = comparison._repr_html_()
  assert words in words_of(comparison) and words in page
  assert "<table>" in page and "&lt;x&gt;" in page
