"""`tune` finds the prices of the cost model from timings, which are made up here."""

import numpy as np
import pytest

from jax_linalg._tools.tuning.prices import Timed, fit, predicted

TRUE = {"fusion": 40.0, "stored byte": 0.02, "region": 300.0}
OLD = {"fusion": 100.0, "stored byte": 0.008, "region": 200.0}


def exact_timings(count):
  """Each kind of work takes from a microsecond to a millisecond, and so leads in some programs."""
  rng = np.random.default_rng(0)
  for i in range(count):
    counts = {kind: 10 ** rng.uniform(3, 6) / price for kind, price in TRUE.items()}
    yield Timed(counts, predicted(Timed(counts, 0, False), TRUE), has_regions=i % 2 == 0)


def test_known_prices_are_recovered_from_noisy_timings():
  noise = np.random.default_rng(1).lognormal(0, 0.03, 300)
  timings = [
    timed._replace(nanoseconds=timed.nanoseconds * factor)
    for timed, factor in zip(exact_timings(300), noise, strict=True)
  ]
  assert fit(timings, OLD) == pytest.approx(TRUE, rel=0.03)


def test_a_price_that_no_timing_bears_on_stays():
  assert fit(exact_timings(30), OLD | {"sort": 3.0})["sort"] == 3


def test_in_doubt_regions_are_taken_for_slow_and_xla_for_quick():
  """The same work takes half of the old price in some programs, and twice that price in others."""
  timings = [
    Timed({kind: 1e9}, 1e9 * factor, has_regions=kind == "region")
    for kind in ("region", "fusion")
    for factor in (0.5, 2) * 10
  ]
  prices = fit(timings, {"region": 1.0, "fusion": 1.0})
  assert 1.3 < prices["region"] < 2 and 0.5 < prices["fusion"] < 1 / 1.3
