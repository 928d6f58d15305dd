"""Tables that appear row by row, so that a long run shows its progress."""


class LiveTable:
  """Prints its header at once. A column is a title and a format, such as `("stock", ">9")`."""

  def __init__(self, *columns: tuple[str, str]):
    titles, self._formats = zip(*columns, strict=True)
    self.row(*titles)

  def row(self, *cells: object) -> None:
    padded = (format(str(cell), spec) for cell, spec in zip(cells, self._formats, strict=True))
    print("  ".join(padded).rstrip(), flush=True)


def figure(x: float) -> str:
  """A measurement, without more decimals than it deserves."""
  return f"{x:,.{2 if x < 2 else 1 if x < 100 else 0}f}"
