"""Takes over the lowering of our ops, and records for `explain` what was decided."""
