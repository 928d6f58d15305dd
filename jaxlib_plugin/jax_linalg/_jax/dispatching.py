"""Keeps a long program off the thread that calls it.

XLA runs a program for one CPU on the caller's thread if it counts under 1,000 operations in it, and
it counts none in a custom call. Python could then neither go on nor see Ctrl-C until the program
ends. So such a program gets *ballast* just before it is compiled: work in a branch never taken.
"""

import functools
import weakref
from typing import Any

from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir

# The barrier hides which branch is taken, and the call's effect keeps XLA from dropping it.
# XLA has a library for the transform, and so compiles nothing for it.
_BALLAST = """
!work = tensor<64xcomplex<f32>>
func.func @ballast() {
  %first = stablehlo.constant dense<0> : tensor<i32>
  %zeros = stablehlo.constant dense<(0.0, 0.0)> : !work
  %hidden:2 = stablehlo.optimization_barrier %first, %zeros : tensor<i32>, !work
  "stablehlo.case"(%hidden#0) ({
    stablehlo.return
  }, {
    %work = stablehlo.fft %hidden#1, type = FFT, length = [64] : (!work) -> !work
    stablehlo.custom_call @jax_linalg_fft(%work)
      {api_version = 4 : i32, has_side_effect = true} : (!work) -> ()
    stablehlo.return
  }) : (tensor<i32>) -> ()
  return
}
"""

_with_our_calls = weakref.WeakSet[ir.Module]()
_long = weakref.WeakSet[ir.Module]()


def note_our_call(ctx: mlir.LoweringRuleContext) -> None:
  _with_our_calls.add(ctx.module_context.module)


def note_long_program(lowered: Any) -> None:
  """It takes what JAX's lowering of a program for one CPU returns."""
  if lowered.module in _with_our_calls:
    _long.add(lowered.module)


def add_ballast_to_long_programs() -> None:
  stock = compiler.compile_or_get_cached

  @functools.wraps(stock)
  def compile_or_get_cached(backend: Any, computation: ir.Module, *args: Any, **kwargs: Any) -> Any:
    return stock(
      backend, _with_ballast(computation) if computation in _long else computation, *args, **kwargs
    )

  vars(compiler)["compile_or_get_cached"] = compile_or_get_cached


def _with_ballast(module: ir.Module) -> ir.Module:
  """A copy, since users may still look at the original."""
  with module.context:
    copy, ballast = ir.Module.parse(mlir.module_to_bytecode(module)), ir.Module.parse(_BALLAST)
    main: Any = ir.SymbolTable(copy.operation)["main"]
    added: Any = ballast.body.operations[0]
    first = main.entry_block.operations[0]
    for operation in list(added.entry_block.operations)[:-1]:
      operation.move_before(first)
  return copy
