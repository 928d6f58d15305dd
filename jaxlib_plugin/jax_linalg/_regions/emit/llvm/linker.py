"""Turns an ELF object into bytes that run at any address that starts a page.

The code calls nothing outside itself, so only its references to its own constants and functions
need filling in. The formulas are those of the x86-64 and AArch64 supplements to the ELF standard.
"""

import struct
from typing import NamedTuple

_SYMBOL_TABLE, _RELOCATIONS = 2, 4
_IS_LOADED = 2

_X86_RELATIVE = (2, 4)  # R_X86_64_PC32 and PLT32.
_ARM_PAGE = 275
_ARM_BRANCHES = (282, 283)
_ARM_WITHIN_PAGE = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}  # The log of each one's unit.


class _Section(NamedTuple):
  name: int
  type: int
  flags: int
  address: int
  offset: int
  size: int
  link: int
  info: int
  alignment: int
  entry_size: int


def link(elf: bytes, entry: str) -> tuple[bytes, int]:
  """The bytes, and where among them the function of this name starts."""
  (table,), (count,) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<H", elf, 60)
  sections = [
    _Section(*struct.unpack_from("<IIQQQQIIQQ", elf, table + 64 * i)) for i in range(count)
  ]

  def contents(section: _Section) -> bytes:
    return elf[section.offset : section.offset + section.size]

  image, starts = bytearray(), {}
  for number, section in enumerate(sections):
    if section.flags & _IS_LOADED:
      image += bytes(-len(image) % max(section.alignment, 1))
      starts[number] = len(image)
      image += contents(section)

  (symbol_table,) = (section for section in sections if section.type == _SYMBOL_TABLE)
  names, symbols = contents(sections[symbol_table.link]), []
  for name, _, _, section_number, value, _ in struct.iter_unpack("<IBBHQQ", contents(symbol_table)):
    address = starts[section_number] + value if section_number in starts else None
    symbols.append((names[name : names.index(0, name)].decode(), address))

  for section in sections:
    if section.type == _RELOCATIONS and section.info in starts:
      for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", contents(section)):
        name, address = symbols[symbol]
        if address is None:
          raise LookupError(f"the generated code needs {name}")
        place = starts[section.info] + offset
        (old,) = struct.unpack_from("<I", image, place)
        struct.pack_into("<I", image, place, _relocated(kind, old, place, address + addend))
  return bytes(image), next(
    address for name, address in symbols if name == entry and address is not None
  )


def _relocated(kind: int, word: int, place: int, target: int) -> int:
  if kind in _X86_RELATIVE:
    return (target - place) % 2**32
  if kind in _ARM_BRANCHES:
    return word | (target - place >> 2) % 2**26
  if kind == _ARM_PAGE:
    pages = ((target >> 12) - (place >> 12)) % 2**21
    return word | pages % 4 << 29 | pages >> 2 << 5
  return word | target % 2**12 >> _ARM_WITHIN_PAGE[kind] << 10
