"""The devices for which kernels are made. They differ only in how a thread learns its place."""

import abc
import dataclasses
from collections.abc import Collection, Sequence

from jax_linalg._regions.emit.gpu import amd_linker
from jax_linalg._regions.emit.llvm import linker, tapes
from jax_linalg._regions.emit.llvm.processors import (
  ENTRY,
  Processor,
  llvmlite_version,
  processor_for,
)
from jax_linalg._regions.ir.instructions import KernelCall

BLOCK_THREADS = 64  # Whole warps or waves on every card.

# What a kernel on AMD's cards would otherwise be given, at a cost to each launch.
_UNUSED_BY_AMD_KERNELS = (
  *("completion-action", "default-queue", "dispatch-id", "dispatch-ptr", "heap-ptr"),
  *("hostcall-ptr", "implicitarg-ptr", "lds-kernel-id", "multigrid-sync-arg", "queue-ptr"),
  *("workgroup-id-y", "workgroup-id-z", "workitem-id-y", "workitem-id-z"),
)


@dataclasses.dataclass(frozen=True)
class Gpu(Processor, abc.ABC):
  """Its code has no vectors, and keeps subnormal numbers."""

  vector_bytes: int = 0
  is_fused: bool = True

  @property
  def attributes(self) -> str:
    return "nounwind noinline"

  def tape_of_kernel(self, call: KernelCall) -> tapes.Tape | None:
    return tapes.tape_of_kernel(call, self.is_fused, has_panels=False)

  @abc.abstractmethod
  def kernel(self, parameters: Sequence[str], body: Sequence[str]) -> list[str]:
    """The lines of LLVM IR for a kernel. Its body may read the i32 `%block` and `%thread`."""

  @abc.abstractmethod
  def loadable(self, compiled: bytes) -> tuple[bytes, int]:
    """What the vendor's loader takes, and the `entry` of its `CodeHeader`."""


def _with_indices(head: str, block: str, thread: str, body: Sequence[str]) -> list[str]:
  """`block` and `thread` are the intrinsics that give those."""
  indices = [f"%block = call i32 @{block}()", f"%thread = call i32 @{thread}()"]
  declarations = [f"declare i32 @{name}()" for name in (block, thread)]
  return [f"{head} {{", "entry:", *indices, *body, "}", *declarations]


@dataclasses.dataclass(frozen=True)
class Nvidia(Gpu):
  """Every card that we serve gets the same PTX, which its driver compiles."""

  architecture: str = "cuda"
  instruction_set: int = 0
  triple: str = "nvptx64-nvidia-cuda"
  cpu: str = "sm_75"
  features: str = "+ptx78"

  def kernel(self, parameters: Sequence[str], body: Sequence[str]) -> list[str]:
    head = f"define ptx_kernel void @{ENTRY}({', '.join(parameters)}) #0"
    block, thread = (f"llvm.nvvm.read.ptx.sreg.{name}.x" for name in ("ctaid", "tid"))
    return [
      *_with_indices(head, block, thread, body),
      "!nvvm.annotations = !{!1, !2}",
      f'!1 = !{{ptr @{ENTRY}, !"maxntidx", i32 {BLOCK_THREADS}}}',
      # Without this the driver would rather spill than have few blocks on a multiprocessor.
      f'!2 = !{{ptr @{ENTRY}, !"minctasm", i32 1}}',
    ]

  def loadable(self, compiled: bytes) -> tuple[bytes, int]:
    return compiled + b"\0", 0


@dataclasses.dataclass(frozen=True)
class Amd(Gpu):
  """Its `cpu` is the card's own architecture, such as gfx942."""

  architecture: str = "rocm"
  instruction_set: int = 0
  triple: str = "amdgcn-amd-amdhsa"
  cpu: str = ""
  features: str = ""

  @property
  def attributes(self) -> str:
    unused = " ".join(f'"amdgpu-no-{name}"' for name in _UNUSED_BY_AMD_KERNELS)
    block = f'"amdgpu-flat-work-group-size"="{BLOCK_THREADS},{BLOCK_THREADS}"'
    return f"{super().attributes} {block} {unused}"

  def kernel(self, parameters: Sequence[str], body: Sequence[str]) -> list[str]:
    head = f"define protected amdgpu_kernel void @{ENTRY}({', '.join(parameters)}) #0"
    return [
      *_with_indices(head, "llvm.amdgcn.workgroup.id.x", "llvm.amdgcn.workitem.id.x", body),
      "!llvm.module.flags = !{!1}",
      '!1 = !{i32 1, !"amdhsa_code_object_version", i32 500}',  # As for our other kernels.
    ]

  def loadable(self, compiled: bytes) -> tuple[bytes, int]:
    return amd_linker.link(compiled, self.cpu), 0


@dataclasses.dataclass(frozen=True)
class Emulated(Gpu):
  """The host, when it plays a GPU in the tests. See kernels/emulator/loader.cc."""

  @property
  def attributes(self) -> str:
    return f'{super().attributes} "no-jump-tables"="true" "probe-stack"="inline-asm"'

  def kernel(self, parameters: Sequence[str], body: Sequence[str]) -> list[str]:
    indices, numbers = "i32 %block, i32 %thread", range(len(parameters))
    lines = [f"define internal void @kernel({', '.join(parameters)}, {indices}) #0 {{", "entry:"]
    lines += [*body, "}", f"define void @{ENTRY}(ptr %parameters, {indices}) #0 {{"]
    for i in numbers:
      lines += [
        f"%place{i} = getelementptr ptr, ptr %parameters, i64 {i}",
        f"%address{i} = load ptr, ptr %place{i}",
        f"%buffer{i} = load ptr addrspace(1), ptr %address{i}",
      ]
    buffers = ", ".join(f"ptr addrspace(1) %buffer{i}" for i in numbers)
    return [*lines, f"call void @kernel({buffers}, {indices})", "ret void", "}"]

  def loadable(self, compiled: bytes) -> tuple[bytes, int]:
    return linker.link(compiled, ENTRY)


def gpu_for(platform: str, cards: Collection[str]) -> Gpu | None:
  """None if no code is made for them.

  Args:
    platform: JAX's name for it, which is "cpu" for the emulator.
    cards: the architectures of those that the program is for, as far as they are known.
  """
  if not llvmlite_version():
    return None
  if platform == "cuda":
    return Nvidia()
  if platform == "rocm":
    names = {card.partition(":")[0] for card in cards}
    return Amd(cpu=names.pop()) if len(names) == 1 and amd_linker.is_available() else None
  host = processor_for("avx2")
  return Emulated(host.architecture, 0, host.triple, host.cpu, host.features) if host else None
