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
from jax_linalg._regions.emit.llvm.generator import ENTRY
from jax_linalg._regions.emit.llvm.processors import Processor, llvmlite_version


def code_attribute(
  module: str, processor: Processor, lanes: int, cell_bytes: int, program: np.ndarray
) -> np.ndarray:
  """See `CodeHeader` in kernels/regions/format.h."""
  digest = hashlib.sha256(
    f"{format.VERSION} {llvmlite_version()} {processor} {module}".encode()
  ).hexdigest()
  elf = caching.cached(f"jax_linalg_region-{digest}", lambda: object_file(module, processor))
  code, entry = linker.link(elf, ENTRY)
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


def object_file(module: str, processor: Processor) -> bytes:
  """The module gets no passes, since the program has had its own. Nor is any option of LLVM set,
  since Numba may share them."""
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
    parsed.triple, parsed.data_layout = processor.triple, str(machine.target_data)
    parsed.verify()
    return bytes(machine.emit_object(parsed))


@functools.cache
def _llvm() -> Any:
  llvm = importlib.import_module("llvmlite.binding")
  llvm.initialize_all_targets()
  llvm.initialize_all_asmprinters()
  return llvm
