"""FFTs at lengths that every platform has kernels for. fft_test.py has the others."""

import numpy as np
import pytest

import fourier
from accuracy import assert_same_bits
from fourier import KINDS, PRECISIONS, Transform, assert_all_accurate, run_transforms

pytestmark = [pytest.mark.usefixtures("forced"), pytest.mark.parametrize("precision", PRECISIONS)]


def test_every_radix_alone_and_among_others(precision):
  lengths = (1, 2, 3, 4, 5, 7, 8, 16, 18, 49, 105, 128)
  assert_all_accurate([Transform(kind, (n,)) for kind in KINDS for n in lengths], precision)


def test_long_transforms_in_small_batches(precision):
  transforms = [Transform(kind, (n,), (2,)) for kind in KINDS for n in (256, 420)]
  assert_all_accurate(transforms, precision)


def test_results_reach_both_ends_of_the_range(precision):
  fourier.assert_impulses_reach_both_ends_of_the_range((8, 16, 60, 105, 128, 256), precision)


def test_several_axes(precision):
  shapes = [((6, 5), (17,)), ((1, 4), (3,)), ((4, 3, 6), ()), ((40, 21), (1,))]
  transforms = [Transform(kind, *shape) for kind in KINDS for shape in shapes]
  assert "fft_columns" in assert_all_accurate(transforms, precision)


def test_bits_depend_on_neither_place_nor_neighbours_even_nan(precision):
  transforms = [Transform(kind, lengths) for kind in KINDS for lengths in [(24,), (3, 15)]]
  clean = [f.operand(precision) for f in transforms]
  spoilt = [np.roll(x, 1, axis=0) for x in clean]
  for x in spoilt:
    x[6, ..., 1], x[18, ..., 1] = np.nan, np.inf
  results, _ = run_transforms(transforms * 2, clean + spoilt)
  for f, expected, result in zip(transforms, results, results[len(clean) :], strict=False):
    result = np.roll(result, -1, axis=0)
    failed = ~np.isfinite(result).reshape(len(result), -1).all(axis=1)
    assert np.flatnonzero(failed).tolist() == [5, 17], f
    assert_same_bits(result[~failed], expected[~failed], str(f))
