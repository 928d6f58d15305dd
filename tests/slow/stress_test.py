"""The long randomised run works, and notices wrong results."""

import dataclasses

import jax.numpy as jnp
import pytest

import jax_linalg
import stress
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
