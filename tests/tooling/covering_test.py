"""The cases that Bazel's runs keep still cover what they must."""

import itertools

import covering

OPS = ["lu", "qr", "svd", "eig", "eigh"]
DTYPES = ["float32", "float64", "complex64", "complex128"]


def cases_of(**parameters):
  rows = itertools.product(*parameters.values())
  return [dict(zip(parameters, row, strict=True)) for row in rows]


def kept(tests, chosen):
  return [[cases[i] for i in numbers] for cases, numbers in zip(tests, chosen, strict=True)]


def values_of(name, cases):
  return {case[name] for case in cases if name in case}


def test_a_first_run_gives_each_op_a_real_and_a_complex_dtype_and_takes_every_dtype():
  tests = [cases_of(op=OPS, dtype=DTYPES)]
  (cases,) = kept(tests, covering.for_a_first_run(tests))
  pairs = sorted((case["op"], "complex" in case["dtype"]) for case in cases)
  assert pairs == sorted(itertools.product(OPS, [False, True]))
  assert values_of("dtype", cases) == set(DTYPES)


def test_a_first_run_leaves_nothing_else_out():
  tests = [cases_of(dtype=DTYPES), cases_of(op=OPS, dtype=DTYPES[:2]), cases_of()]
  assert list(map(len, covering.for_a_first_run(tests))) == list(map(len, tests))


def test_a_repeat_takes_every_test_and_every_value_that_tests_share():
  tests = [cases_of(op=OPS, dtype=DTYPES), cases_of(op=OPS), cases_of(dtype=DTYPES)]
  chosen = kept(tests, covering.for_a_repeat(tests, turn=0))
  cases = list(itertools.chain(*chosen))
  assert all(chosen) and len(cases) <= len(OPS) + 1
  assert (values_of("op", cases), values_of("dtype", cases)) == (set(OPS), set(DTYPES))


def test_repeats_with_other_turns_give_each_test_other_values():
  tests = [cases_of(dtype=DTYPES)] * len(DTYPES)
  runs = [kept(tests, covering.for_a_repeat(tests, turn)) for turn in range(len(DTYPES))]
  for cases_in_each_run in zip(*runs, strict=True):
    assert values_of("dtype", itertools.chain(*cases_in_each_run)) == set(DTYPES)
