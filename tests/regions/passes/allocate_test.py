"""`allocate` uses a place again only when nothing needs what it held."""

from ir_text import parse
from jax_linalg._regions.ir.instructions import walk
from jax_linalg._regions.passes.allocate import allocate


def places_of(text):
  """For each instruction that has results, the set of their places."""
  program = parse(text)
  allocation = allocate(program)
  return [
    set(allocation.of_cell[x.results.ravel()]) for x in walk(program.instructions) if x.results.size
  ]


def test_a_chain_takes_turns_in_two_places():
  first, second, third, fourth = places_of("""
    %0 %1 = read float32 operand0[0 1]
    %2 %3 = exp float32 %1 %0
    %4 %5 = exp float32 %3 %2
    %6 %7 = exp float32 %5 %4
    result0[0 1] = %6 %7
  """)
  assert first == third and second == fourth and first.isdisjoint(second)


def test_what_a_loop_reads_from_outside_lasts_through_all_of_it():
  outer, carried, *within = places_of("""
    %0 = read float32 operand0[0]
    loop %1 up to 9 with %2 = 0.0:
      %3 = add float32 %2, %0
      %4 = exp float32 %3
      %5 = exp float32 %4
      next %5
    result0[0] = %2
  """)
  assert all(x.isdisjoint(outer | carried) for x in within)


def test_a_later_condition_outlasts_the_earlier_branches():
  conditions, chosen, *within = places_of("""
    %0 %1 = read bool operand0[0 1]
    %2 = switch:
      if %0:
        %3 %4 = read float32 operand1[0 1]
        %5 %6 = exp float32 %3 %4
        give %5
      if %1:
        give 1.0
    result0[0] = %2
  """)
  assert all(x.isdisjoint(conditions | chosen) for x in within)


def test_an_array_lasts_while_a_second_name_of_it_is_read():
  _, named, *later = places_of("""
    %0 = read float32 operand0[0]
    array0 = allocate 1
    array0[0] = %0
    %1 = read float32 array0[0]
    %2 = exp float32 %0
    %3 = exp float32 %2
    %4 = exp float32 %3
    result0[0 1] = %1 %4
  """)
  assert all(x.isdisjoint(named) for x in later)
