"""From LLVM IR to the attribute `code` of a region's call."""

import functools
import hashlib
import importlib
import zlib
from typing import Any

import numpy as np

from jax_linalg._jax import caching
from jax_linalg._regions import format
from jax_linalg._regions.emit.llvm import linker
from jax_linalg._regions.emit.llvm.processors import ENTRY, Processor, llvmlite_version


def code_attribute(
  module: str, processor: Processor, lanes: int, cell_bytes: int, program: np.ndarray
) -> np.ndarray:
  """For a CPU."""
  code, entry = linker.link(cached_object_file(module, processor), ENTRY)
  return with_header(code, entry, processor, lanes, cell_bytes, program)


def with_header(
  code: bytes, entry: int, processor: Processor, lanes: int, cell_bytes: int, program: np.ndarray
) -> np.ndarray:
  """See `CodeHeader` in kernels/regions/format.h."""
  header = format.record(
    "CodeHeader",
    checksum=0,
    architecture=format.ARCHITECTURES[processor.architecture],
    instruction_set=processor.instruction_set,
    lanes=lanes,
    cell_bytes=cell_bytes,
    entry=entry,
  )
  words = np.concatenate(
    [np.array(header, np.uint32), np.frombuffer(code + bytes(-len(code) % 4), np.uint32)]
  )
  words[0] = zlib.crc32(words[1:].tobytes(), zlib.crc32(program.tobytes()))
  return words.view(np.int32)


def cached_object_file(module: str, processor: Processor) -> bytes:
  key = f"{format.VERSION} {llvmlite_version()} {processor} {module}"
  digest = hashlib.sha256(key.encode()).hexdigest()
  return caching.cached(f"jax_linalg_region-{digest}", lambda: object_file(module, processor))


def object_file(module: str, processor: Processor) -> bytes:
  """For NVIDIA's cards it is PTX.

  The module is not optimised, since the program has had its own passes. Nor is any option of LLVM
  set, since Numba may share them.
  """
  llvm = _llvm()
  target = llvm.Target.from_triple(processor.triple)
  options = {
    "cpu": processor.cpu,
    "features": processor.features,
    "reloc": "pic",
    "codemodel": "small",
  }
  with (
    target.create_target_machine(opt=2, **options) as machine,
    llvm.create_context() as context,
    llvm.parse_assembly(module, context) as parsed,
  ):
    if not processor.vector_bytes:
      _put_variables_in_registers(parsed, machine)
    parsed.triple, parsed.data_layout = processor.triple, str(machine.target_data)
    parsed.verify()
    if processor.architecture == "cuda":
      return bytes(machine.emit_assembly(parsed).encode())
    return bytes(machine.emit_object(parsed))


def _put_variables_in_registers(module: Any, machine: Any) -> None:
  """For a GPU. It must come before the module gets its target, as AMD's has no such variables."""
  llvm = _llvm()
  with (
    llvm.create_pipeline_tuning_options() as options,
    llvm.create_pass_builder(machine, options) as builder,
    llvm.create_new_module_pass_manager() as passes,
  ):
    passes.add_sroa_pass()
    passes.run(module, builder)


@functools.cache
def _llvm() -> Any:
  llvm = importlib.import_module("llvmlite.binding")
  llvm.initialize_all_targets()
  llvm.initialize_all_asmprinters()
  return llvm
