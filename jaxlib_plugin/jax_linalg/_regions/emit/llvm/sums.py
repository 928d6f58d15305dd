"""Adds a pack's values to sums over the batch, in the order of `StoreSums` in the interpreter."""

from collections.abc import Sequence

from jax_linalg._regions.emit.llvm.text import BITS, Lanes, Writer, vector_type


def add_to_row(
  writer: Writer, values: Sequence[Lanes], lanes: range, sums: str, errors: str | None
) -> None:
  """Adds up these lanes of each value, and adds those totals to adjacent sums.

  There may be as many values as such lanes. `errors` is where what rounding takes is gathered.
  """
  kind = values[0].kind
  type, size = vector_type(kind, len(values)), BITS[kind] // 8
  vectors = [
    x.text
    if len(lanes) == writer.lanes
    else writer.shuffle(writer.types[kind], x.text, "poison", lanes)
    for x in values
  ]
  terms, old = _totals(writer, vectors, kind, len(lanes)), writer.load(type, sums, size)

  def apply(how: str, x: str, y: str) -> str:
    return writer.emit(f"{how} {type} {x}, {y}")

  rounded = apply("fadd", old, terms)
  writer.store(type, rounded, sums, size)
  if errors:  # Knuth's TwoSum.
    added = apply("fsub", rounded, old)
    lost = apply(
      "fadd", apply("fsub", old, apply("fsub", rounded, added)), apply("fsub", terms, added)
    )
    writer.store(type, apply("fadd", writer.load(type, errors, size), lost), errors, size)


def _totals(writer: Writer, vectors: Sequence[str], kind: str, lanes: int) -> str:
  """Each round adds the upper half of each value's lanes to the lower, for two vectors at once."""
  type, count, width = vector_type(kind, lanes), len(vectors), lanes
  while width > 1:
    width //= 2
    lower = [start + i for start in range(0, 2 * lanes, 2 * width) for i in range(width)]
    pairs = zip(vectors[::2], [*vectors[1::2], "zeroinitializer"], strict=False)
    halves = (
      [writer.shuffle(type, x, y, [i + shift for i in lower]) for shift in (0, width)]
      for x, y in pairs
    )
    vectors = [writer.emit(f"fadd {type} {low}, {high}") for low, high in halves]
  if count == 1:
    return vectors[0] if lanes == 1 else writer.emit(f"extractelement {type} {vectors[0]}, i32 0")
  return writer.shuffle(type, vectors[0], "poison", range(count))
