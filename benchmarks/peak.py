"""Measures the processor's peak: independent multiply-adds on its widest vectors, in registers."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir

_ROUNDS = 5_000_000
_TRIES = 10


def _module(scalar: ir.Type, lanes: int, chains: int) -> ir.Module:
  """`spin(vectors)` repeats `x = x * a + a` on each of the first vectors, with `a` the last."""
  module, vector, count = ir.Module(), ir.VectorType(scalar, lanes), ir.IntType(64)
  name = f"llvm.fmuladd.v{lanes}{scalar.intrinsic_name}"
  multiply_add = ir.Function(module, ir.FunctionType(vector, [vector] * 3), name)
  spin = ir.Function(module, ir.FunctionType(ir.VoidType(), [vector.as_pointer()]), "spin")
  entry, loop, end = map(spin.append_basic_block, ("entry", "loop", "end"))

  builder = ir.IRBuilder(entry)
  places = [builder.gep(spin.args[0], [count(i)]) for i in range(chains + 1)]
  *starts, a = (builder.load(place, align=1) for place in places)
  builder.branch(loop)

  builder.position_at_end(loop)
  rounds, *xs = carries = [builder.phi(x.type) for x in (count(0), *starts)]
  next_rounds = builder.add(rounds, count(1))
  next_xs = [builder.call(multiply_add, [x, a, a]) for x in xs]
  for carry, first, later in zip(
    carries, (count(0), *starts), (next_rounds, *next_xs), strict=True
  ):
    carry.add_incoming(first, entry)
    carry.add_incoming(later, loop)
  builder.cbranch(builder.icmp_unsigned("<", next_rounds, count(_ROUNDS)), loop, end)

  builder.position_at_end(end)
  for place, x in zip(places[:-1], next_xs, strict=True):
    builder.store(x, place, align=1)
  builder.ret_void()
  return module


def flops_per_second(dtype: np.dtype, threads: int) -> float:
  llvm.initialize_native_target()
  llvm.initialize_native_asmprinter()
  features = llvm.get_host_cpu_features()
  vector_bytes = 64 if features.get("avx512f") else 32 if features.get("avx") else 16
  # Enough chains to hide the latency, in the 32 or 16 registers that there are.
  chains = 24 if features.get("avx512f") or features.get("neon") else 12
  lanes, scalar = (
    vector_bytes // dtype.itemsize,
    {4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize],
  )

  target = llvm.Target.from_default_triple()
  machine = target.create_target_machine(llvm.get_host_cpu_name(), features.flatten())
  module = llvm.parse_assembly(str(_module(scalar(), lanes, chains)))
  with llvm.create_mcjit_compiler(module, machine) as engine, ThreadPoolExecutor(threads) as pool:
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("spin"))
    vectors, fastest = np.full((threads, chains + 1, lanes), 0.5, dtype), np.inf
    for _ in range(_TRIES):
      start = time.perf_counter()
      list(pool.map(spin, [own.ctypes.data for own in vectors]))
      fastest = min(fastest, time.perf_counter() - start)
  return 2 * lanes * chains * _ROUNDS * threads / fastest
