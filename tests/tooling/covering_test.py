"""The cases that Bazel's runs keep still take every value."""

import itertools

import covering

OPS, DTYPES = ["lu", "qr", "svd", "eig", "eigh"], ["f32", "f64", "c64", "c128"]


def cases_of(*parameters):
  return list(map(set, itertools.product(*parameters)))


def kept(tests, chosen):
  return [[cases[i] for i in numbers] for cases, numbers in zip(tests, chosen, strict=True)]


def test_a_first_run_takes_every_value_of_every_test_in_few_cases():
  tests = [cases_of(OPS, DTYPES), cases_of(DTYPES), cases_of()]
  chosen = kept(tests, covering.for_a_first_run(tests))
  assert [set().union(*cases) for cases in chosen] == [{*OPS, *DTYPES}, {*DTYPES}, set()]
  assert list(map(len, chosen)) == [len(OPS), len(DTYPES), 1]


def test_a_repeat_takes_every_test_and_every_value_that_tests_share():
  tests = [cases_of(OPS, DTYPES), cases_of(OPS), cases_of(DTYPES), cases_of(["own", "values"])]
  chosen = kept(tests, covering.for_a_repeat(tests, turn=0))
  assert all(chosen) and len(chosen[-1]) == 1
  assert set().union(*itertools.chain(*chosen)) >= {*OPS, *DTYPES}
  assert sum(map(len, chosen)) <= len(OPS) + 2


def test_repeats_with_other_turns_give_each_test_other_values():
  tests = [cases_of(DTYPES)] * len(DTYPES)
  runs = [kept(tests, covering.for_a_repeat(tests, turn)) for turn in range(len(DTYPES))]
  for cases_in_each_run in zip(*runs, strict=True):
    assert set().union(*itertools.chain(*cases_in_each_run)) == set(DTYPES)
