"""The long randomised run works, and notices wrong results."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_linalg
import random_programs
import stress
from jax_linalg._regions.rules import RULES
from random_programs.comparing import WrongResult
from random_programs.source import define
from spectral_stress import PROBLEMS


def use_one_shape(monkeypatch, op, **changes):
  problem = dataclasses.replace(PROBLEMS[op], shapes={(3, 3): 1}, **changes)
  monkeypatch.setitem(PROBLEMS, op, problem)


def table_of(output):
  return [line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("| ")][
    1:
  ]


def test_a_short_run_passes(monkeypatch, capsys):
  for op in PROBLEMS:
    use_one_shape(monkeypatch, op)
  assert stress.main([*PROBLEMS, "--count", "1000"]) == 0
  rows = table_of(capsys.readouterr().out)
  assert [row[0] for row in rows] == [op for op in PROBLEMS for _ in range(4)]
  assert all(int(row[2]) >= 250 for row in rows)


def test_a_short_run_of_programs_passes(capsys):
  assert stress.main(["regions", "--count", "3", "--seed", "1"]) == 0
  assert "3 programs" in capsys.readouterr().out


@pytest.mark.parametrize("lapack_too", [False, True])
def test_a_wrong_result_is_printed_and_compared_with_lapack(lapack_too, monkeypatch, capsys):
  eigh = PROBLEMS["eigh"].f

  def spoiled(a):
    v, w = eigh(a)
    (call,) = jax_linalg.explain(eigh, a)
    return (v, w.at[0].set(jnp.nan)) if call.kernel or lapack_too else (v, w)

  use_one_shape(monkeypatch, "eigh", f=spoiled)
  assert stress.main(["eigh", "--count", "100"]) == (0 if lapack_too else 1)
  output = capsys.readouterr().out
  assert output.count("np.array([[") == 4
  assert [row[3:5] for row in table_of(output)] == [["0", "1"] if lapack_too else ["1", "0"]] * 4


def test_the_text_of_a_program_is_that_program():
  program = random_programs.draw(3)
  with program.settings():
    lines = [line for line in str(program).splitlines() if "jax_enable_x64" not in line]
    from_text = jax.make_jaxpr(define(lines, "program"))(*define(lines, "args"))
    assert str(from_text) == str(jax.make_jaxpr(program.function)(*program.args))


def is_wrong(program):
  try:
    random_programs.check(program)
  except WrongResult:
    return True
  return False


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_slightly_wrong_rule_is_noticed_and_its_program_shrunk(dtype, monkeypatch):
  def has_tanh(program):
    is_precise = all(x.dtype == dtype for x in program.arguments if x.kind == "real")
    return is_precise and "jnp.tanh" in str(program) and 6 < len(list(program.main.lines())) < 14

  def spoiled(use, x, *, accuracy=None):
    return x.apply("tanh") * (1 + 3000 * np.finfo(x.dtype).eps)

  monkeypatch.setitem(RULES, "tanh", dataclasses.replace(RULES["tanh"], translate=spoiled))
  programs = filter(has_tanh, map(random_programs.draw, range(400)))
  program = next(filter(is_wrong, programs))
  small = random_programs.shrink(program, lambda x: "tanh" in str(x) and is_wrong(x))
  assert len(str(small)) < len(str(program)) and "tanh" in str(small)
