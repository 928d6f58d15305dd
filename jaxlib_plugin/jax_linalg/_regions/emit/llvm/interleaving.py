"""Moves numbers between vectors with a lane for each example, and each example's own memory.

Each lane moves up to 16 bytes at once, and shuffles then transpose them within each 16 bytes of a
vector. That is what processors shuffle fastest.
"""

from collections.abc import Iterator, Sequence

from jax_linalg._regions.emit.llvm.text import BITS, Lanes, Writer, vector_type


def runs(offsets: Sequence[int], longest: int) -> Iterator[tuple[int, int]]:
  """Cuts offsets into runs of adjacent ones. It gives where each starts, and its length."""
  start = 0
  while start < len(offsets):
    length = 1
    while (
      length < longest
      and start + length < len(offsets)
      and offsets[start + length] == offsets[start] + length
    ):
      length += 1
    yield start, length
    start += length


def _side(kind: str, lanes: int) -> int:
  """That of the squares that are transposed. Two lanes of 32-bit numbers fill only 8 bytes."""
  return min(128 // BITS[kind], lanes)


def pieces(offsets: Sequence[int], kind: str, lanes: int) -> Iterator[tuple[int, int]]:
  """The runs that `read` and `write` take."""
  return runs(offsets, _side(kind, lanes) if BITS[kind] >= 32 else 1)


def read(writer: Writer, starts: Sequence[str], offset: int, length: int, kind: str) -> list[Lanes]:
  """Numbers from this offset on. `starts` has the address of each lane's."""
  size, side = BITS[kind] // 8, _side(kind, writer.lanes)
  piece_type = vector_type(kind, length)
  loaded = [writer.load(piece_type, writer.offset(start, offset, size), size) for start in starts]
  if length == 1:
    return [writer.vector_of(loaded, kind)]
  if length < side:
    loaded = [
      writer.shuffle(piece_type, x, "poison", [*range(length), *[None] * (side - length)])
      for x in loaded
    ]
  rows = [_joined(writer, loaded[row::side], kind, side) for row in range(side)]
  return [Lanes(x, kind) for x in _transposed(writer, rows, kind)[:length]]


def write(writer: Writer, starts: Sequence[str], offset: int, values: Sequence[Lanes]) -> None:
  """The reverse of `read`."""
  kind, length = values[0].kind, len(values)
  size, side = BITS[kind] // 8, _side(kind, writer.lanes)
  rows = (
    _transposed(writer, [*(x.text for x in values), *["poison"] * (side - length)], kind)
    if length > 1
    else []
  )
  for lane, start in enumerate(starts):
    if length == 1:
      piece = writer.emit(f"extractelement {writer.typed(values[0])}, i32 {lane}")
    else:
      first = lane - lane % side
      piece = writer.shuffle(
        writer.types[kind], rows[lane % side], "poison", range(first, first + length)
      )
    writer.store(vector_type(kind, length), piece, writer.offset(start, offset, size), size)
  writer.end_long_block()


def _joined(writer: Writer, parts: Sequence[str], kind: str, length: int) -> str:
  while len(parts) > 1:
    pairs = zip(parts[::2], parts[1::2], strict=True)
    parts = [writer.shuffle(vector_type(kind, length), x, y, range(2 * length)) for x, y in pairs]
    length *= 2
  return parts[0]


def _transposed(writer: Writer, rows: Sequence[str], kind: str) -> list[str]:
  """Transposes the square that the rows form in each 16 bytes."""
  lanes, side = writer.lanes, len(rows)

  def merge(x: str, y: str, picks: Sequence[int]) -> str:
    """Picks below `side` are from x's 16 bytes, and the others from y's."""
    spread = [
      first + pick % side + pick // side * lanes
      for first in range(0, lanes, side)
      for pick in picks
    ]
    return writer.shuffle(writer.types[kind], x, y, spread)

  if side == 2:
    return [merge(rows[0], rows[1], picks) for picks in ((0, 2), (1, 3))]
  halves = [
    [merge(x, y, picks) for x, y in (rows[:2], rows[2:])] for picks in ((0, 4, 1, 5), (2, 6, 3, 7))
  ]
  return [merge(x, y, picks) for x, y in halves for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]
