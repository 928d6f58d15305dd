"""The processors for which machine code is made."""

import dataclasses
import functools
import importlib.util
import platform

import numpy as np

from jax_linalg._regions.emit.llvm import tapes
from jax_linalg._regions.ir.instructions import KernelCall

ENTRY = "region"  # The name of the function that a handler calls.
_OLDEST_LLVMLITE = (0, 46)


@dataclasses.dataclass(frozen=True)
class Processor:
  """It names no model, so that its code runs wherever the kernels of its instruction set do.

  Attributes:
    architecture: a key of `format.ARCHITECTURES`.
    instruction_set: the number of `cpu::Isa`.
    triple: LLVM's name for the platform. The code uses nothing of an operating system.
    is_fused: whether a multiply-add rounds once.
    narrower: one with the same bits, which is quicker for a batch that its vectors hold.
  """

  architecture: str
  instruction_set: int
  triple: str
  cpu: str
  features: str
  vector_bytes: int
  is_fused: bool
  narrower: "Processor | None" = dataclasses.field(default=None, kw_only=True, compare=False)

  @property
  def attributes(self) -> str:
    """Every function's attributes. They tell LLVM that XLA's threads flush subnormal numbers."""
    settings = {
      "denormal-fp-math": "preserve-sign,preserve-sign",
      "frame-pointer": "all",  # Without one, LLVM does not align the vectors that it spills.
      "min-legal-vector-width": 8 * self.vector_bytes,
      "no-jump-tables": "true",
      "probe-stack": "inline-asm",
      "tune-cpu": "generic",
    }
    return "nounwind noinline " + " ".join(
      f'"{name}"="{value}"' for name, value in settings.items()
    )

  def tape_of_function(self, operation: str, dtype: np.dtype) -> tapes.Tape:
    return tapes.tape_of_function(operation, dtype, self.is_fused)

  def tape_of_kernel(self, call: KernelCall) -> tapes.Tape | None:
    return tapes.tape_of_kernel(call, self.is_fused, has_panels=True)


def _x86(instruction_set: int, features: str, vector_bytes: int) -> Processor:
  return Processor(
    "x86_64",
    instruction_set,
    "x86_64-unknown-linux-gnu",
    "x86-64",
    features,
    vector_bytes,
    instruction_set > 0,
  )


X86 = {
  "baseline": _x86(0, "", 16),
  "avx2": _x86(1, "+avx2,+fma", 32),
  "avx512": _x86(2, "+avx2,+fma,+avx512f,+avx512dq,+avx512vl,+avx512bw", 64),
}
# Register x18 belongs to macOS.
NEON = Processor(
  "aarch64", 0, "aarch64-unknown-linux-gnu", "generic", "+neon,+reserve-x18", 16, is_fused=True
)


@functools.cache
def llvmlite_version() -> tuple[int, ...] | None:
  """None if there is none that serves. It does not load LLVM."""
  if not importlib.util.find_spec("llvmlite"):
    return None
  version = tuple(map(int, importlib.import_module("llvmlite").__version__.split(".")[:2]))
  return version if version >= _OLDEST_LLVMLITE else None


def processor_for(instruction_set: str, *, has_avx2: bool = False) -> Processor | None:
  """This machine's kind, with the instruction set of that name. None if no code is made for it.

  `has_avx2` says whether the build has the kernels that code for AVX2 would call.
  """
  if not llvmlite_version():
    return None
  if instruction_set == "avx512" and has_avx2:
    return dataclasses.replace(X86["avx512"], narrower=X86["avx2"])
  processors = {"x86_64": X86.get(instruction_set), "aarch64": NEON, "arm64": NEON}
  return processors.get(platform.machine())
