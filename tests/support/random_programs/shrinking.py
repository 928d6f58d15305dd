"""Makes a program smaller, for as long as it keeps its fault."""

import dataclasses
import time

import jax

from random_programs import arguments
from random_programs.source import NAME, Statement


def shrink(program, has_fault, seconds=120):
  """The smallest program found in this time for which `has_fault` holds."""
  deadline, tried = time.monotonic() + seconds, set()
  while True:
    for change, smaller in _smaller_programs(program):
      if time.monotonic() > deadline:
        return program
      if change not in tried and _size(smaller := smaller.pruned()) < _size(program):
        tried.add(change)
        if has_fault(smaller):
          program = smaller
          break
    else:
      return program


def _size(program):
  lines = list(program.main.lines())
  return (
    len(lines),
    len(jax.tree.leaves(program.body.results)),
    sum("resize" not in x for x in lines),
  )


def _smaller_programs(program):
  """Each with a name for its change. Those that drop most come first."""
  body = program.body
  made = [x for statement in body.statements for x in statement.variables if x.kind != "key"]
  for x in made:
    yield (
      ("only", x.name),
      dataclasses.replace(program, body=dataclasses.replace(body, results=(x,))),
    )
  for change, function, new in _smaller_functions(body, list(program.arguments)):
    given = {x: arguments.call_for(x, int(x.name[1:])) for x in new}
    yield change, dataclasses.replace(program, body=function, arguments=program.arguments | given)


def _smaller_functions(function, in_sight):
  """Each with the variables that become arguments of the program."""
  statements = function.statements

  def with_statements(i, others):
    return dataclasses.replace(
      function, statements=(*statements[:i], *others, *statements[i + 1 :])
    )

  for i, statement in reversed(list(enumerate(statements))):
    known = [*in_sight, *function.parameters, *(x for s in statements[:i] for x in s.variables)]
    first, read = statement.variables[0].name, statement.names_read()
    operands = [x for x in reversed(known) if x.name in read and x.kind != "key"]
    if len(statement.variables) == 1 and statement.variables[0].kind != "key":
      (x,) = statement.variables
      for y in operands[:2]:
        is_alike = (x.shape, x.dtype) == (y.shape, y.dtype)
        text = y.name if is_alike else f"jnp.resize({y}, {x.shape}).astype('{x.dtype}')"
        if is_alike and x not in jax.tree.leaves(function.results):
          yield (first, y.name), _renamed(with_statements(i, []), x.name, y.name), []
        elif not NAME.fullmatch(statement.text) and (statement.functions or len(operands) > 1):
          yield (first, y.name), with_statements(i, [Statement(x, text)]), []
    if all(x.kind != "complex" for x in statement.variables):
      yield (first, "argument"), with_statements(i, []), statement.variables
    for k, inner in enumerate(statement.functions):
      for change, smaller, new in _smaller_functions(inner, known):
        functions = (*statement.functions[:k], smaller, *statement.functions[k + 1 :])
        yield change, with_statements(i, [dataclasses.replace(statement, functions=functions)]), new


def _renamed(function, old, new):
  def statement(x):
    text = NAME.sub(lambda name: new if name[0] == old else name[0], x.text)
    return Statement(x.targets, text, tuple(_renamed(f, old, new) for f in x.functions))

  results = jax.tree.map(
    lambda x: dataclasses.replace(x, name=new) if x.name == old else x, function.results
  )
  return dataclasses.replace(
    function, statements=tuple(map(statement, function.statements)), results=results
  )
