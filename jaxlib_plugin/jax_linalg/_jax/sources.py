"""The lines of Python that an equation came from."""

from collections.abc import Iterator

from jax._src import source_info_util

from jax_linalg._jax.jaxprs import Equation


def source_lines(equation: Equation) -> Iterator[tuple[str, int]]:
  """Files and lines outside JAX, innermost first, up to the function that was being traced."""
  if not (traceback := equation.source_info.traceback):
    return
  for code, offset in zip(*traceback.raw_frames(), strict=True):
    if code.co_name.startswith("trace_to_jaxpr_dynamic"):  # JAX 0.5.0 records its callers too.
      return
    if source_info_util.is_user_filename(code.co_filename):
      yield code.co_filename, source_info_util.raw_frame_to_frame(code, offset).start_line
