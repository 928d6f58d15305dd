"""Programs whose NaNs, infinities or signs XLA's simplifier changes, and relatives that it leaves.

Each takes three vectors of length 3, and only its first result counts: a second one is there to
give a value another use. A name that starts with `unbatched_` is rewritten only without `vmap`, and
one that starts with `old_` only before JAX 0.12.2.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def mask(y):
  return (y > 0).astype(y.dtype)


def table_mask(y, z):
  return (y[:, None] > z).astype(y.dtype)


def one_hot(y):
  return jax.nn.one_hot(jnp.argmax(y), 3, dtype=y.dtype)


def using(value, function):
  return function(value)


def repeat(step, start, length=3, unroll=1):
  return lax.scan(lambda carry, _: (step(carry), None), start, length=length, unroll=unroll)[0]


def fold(step, start, rows):
  return lax.scan(lambda carry, row: (step(carry, row), None), start, rows)[0]


def huge(x):
  """A finite number whose reciprocal is subnormal."""
  return float(np.finfo(x.dtype).max) / 1.25


def subnormal(x):
  """A subnormal number whose reciprocal is finite, like 1e-38 in float32."""
  return float(np.finfo(x.dtype).tiny) * 0.75


def other_float(x):
  return jnp.float16 if x.dtype == jnp.float32 else jnp.float32


multiply = jax.jit(lambda a, b: a * b)
add = jax.jit(lambda a, b: a + b)

REWRITTEN = {
  # A converted bool times anything is a select.
  "mask_on_left": lambda x, y, z: (y > 0) * x,
  "mask_on_right": lambda x, y, z: x * (y > 0),
  "mask_negated_as_bool": lambda x, y, z: ~(y > 0) * x,
  "mask_used_twice": lambda x, y, z: using(mask(y), lambda m: (m * x, m)),
  "masks_applied_in_turn": lambda x, y, z: x * mask(y) * mask(z),
  "mask_times_infinity": lambda x, y, z: mask(y) * jnp.inf,
  "mask_times_negative_constant": lambda x, y, z: mask(y) * -2.0,
  "mask_divided_by_constant_zero": lambda x, y, z: mask(y) / 0.0,
  "mask_times_broadcast_scalar": lambda x, y, z: mask(y) * x[0],
  "mask_and_operand_both_scalar": lambda x, y, z: mask(y[0]) * x[0],
  "mask_and_operand_broadcast_alike": lambda x, y, z: mask(y[0]) * jnp.broadcast_to(x[0], (3,)),
  "broadcast_mask_times_constant": lambda x, y, z: mask(y[0]) * jnp.full_like(x, jnp.inf),
  "mask_from_broadcast_comparison": lambda x, y, z: table_mask(y, z) * x,
  "mask_and_operand_gain_an_axis": lambda x, y, z: mask(y)[:, None] * x[:, None],
  "mask_and_operand_transposed": lambda x, y, z: table_mask(y, z).T * jnp.outer(x, z).T,
  "mask_and_operand_reshaped": lambda x, y, z: (
    table_mask(y, z).reshape(9) * jnp.outer(x, z).reshape(9)
  ),
  "mask_reshaped_and_back": lambda x, y, z: mask(y).reshape(3, 1).reshape(3) * x,
  "mask_stacked_and_taken_out": lambda x, y, z: jnp.stack([mask(y), z])[0] * x,
  "mask_concatenated_and_sliced": lambda x, y, z: jnp.concatenate([mask(y), z])[:3] * x,
  "mask_through_stop_gradient": lambda x, y, z: lax.stop_gradient(mask(y)) * x,
  "mask_plus_zero": lambda x, y, z: (mask(y) + 0) * x,
  "mask_times_one": lambda x, y, z: (mask(y) * 1) * x,
  "mask_into_nested_jit": lambda x, y, z: multiply(mask(y), x),
  "mask_out_of_nested_jit": lambda x, y, z: jax.jit(mask)(y) * x,
  "mask_into_forward_checkpoint": lambda x, y, z: jax.checkpoint(jnp.multiply)(mask(y), x),
  "mask_times_complex": lambda x, y, z: (y > 0) * lax.complex(x, z),
  "mask_converted_inside_scan": lambda x, y, z: using(
    y > 0, lambda keep: repeat(lambda c: c * keep, x)
  ),
  "mask_scanned_as_bool": lambda x, y, z: fold(jnp.multiply, x, y[:, None] > z),
  "mask_into_scan_of_one_step": lambda x, y, z: using(
    mask(y), lambda m: repeat(lambda c: c * m, x, 1)
  ),
  "mask_into_unrolled_scan": lambda x, y, z: using(
    mask(y), lambda m: repeat(lambda c: c * m, x, 2, 2)
  ),
  "mask_into_batched_cond": lambda x, y, z: lax.cond(
    z[0] > 0, lambda m: x * m, lambda m: x, mask(y)
  ),
  "mask_in_gradient": lambda x, y, z: jax.grad(lambda a: jnp.sqrt(a * (y > 0)).sum())(x),
  "masked_sum": lambda x, y, z: jnp.sum(x * mask(y)),
  "one_hot_times_vector": lambda x, y, z: one_hot(y) * x,
  "unbatched_identity_times_vector": lambda x, y, z: jnp.eye(3, dtype=x.dtype) * x,
  "unbatched_triangle_times_matrix": lambda x, y, z: jnp.tri(3, dtype=x.dtype) * jnp.outer(x, z),
  "unbatched_mask_from_arange": lambda x, y, z: (jnp.arange(3) > 0) * x,
  "unbatched_fixed_one_hot": lambda x, y, z: jax.nn.one_hot(1, 3, dtype=x.dtype) * x,
  # A dot with no free axis becomes a product, which may then be a select.
  "mask_dot_vector": lambda x, y, z: mask(y) @ x,
  "one_hot_dot_vector": lambda x, y, z: one_hot(y) @ x,
  "mask_row_dot_column": lambda x, y, z: mask(y)[None, :] @ x[:, None],
  "mask_dot_of_length_one": lambda x, y, z: mask(y[:1]) @ x[:1],
  "mask_einsum_without_sum": lambda x, y, z: jnp.einsum("i,i->i", mask(y), x),
  "mask_einsum_by_rows": lambda x, y, z: jnp.einsum("ij,ij->i", table_mask(y, z), jnp.outer(x, z)),
  "mask_einsum_over_both_axes": lambda x, y, z: jnp.einsum(
    "ij,ij->", table_mask(y, z), jnp.outer(x, z)
  ),
  # The logarithm of a subnormal floor is finite.
  "log_of_subnormal_clip": lambda x, y, z: jnp.log(jnp.clip(x, subnormal(x))),
  "log_of_subnormal_clip_to_one": lambda x, y, z: jnp.log(jnp.clip(x, subnormal(x), 1.0)),
  "log_of_subnormal_maximum": lambda x, y, z: jnp.log(jnp.maximum(subnormal(x), x)),
  "log_of_abs_plus_subnormal": lambda x, y, z: jnp.log(abs(x) + subnormal(x)),
  "log_of_square_plus_subnormal": lambda x, y, z: jnp.log(x * x + subnormal(x)),
  "log_of_relu_plus_subnormal": lambda x, y, z: jnp.log(jnp.maximum(x, 0) + subnormal(x)),
  "log_of_zero_replaced_by_subnormal": lambda x, y, z: jnp.log(jnp.where(x == 0, subnormal(x), x)),
  "log10_of_subnormal_maximum": lambda x, y, z: jnp.log10(jnp.maximum(x, subnormal(x))),
  "log_of_subnormal_constant": lambda x, y, z: jnp.log(jnp.full_like(x, subnormal(x))),
  "rsqrt_of_subnormal_maximum": lambda x, y, z: lax.rsqrt(jnp.maximum(x, subnormal(x))),
  "power_of_subnormal_maximum": lambda x, y, z: jnp.maximum(x, subnormal(x)) ** 0.3,
  # Adding a constant zero keeps -0.
  "plus_zero": lambda x, y, z: x + 0.0,
  "zero_plus": lambda x, y, z: 0.0 + x,
  "minus_negative_zero": lambda x, y, z: x - -0.0,
  "plus_zeros_like": lambda x, y, z: x + jnp.zeros_like(x),
  "plus_numpy_zeros": lambda x, y, z: x + np.zeros(3, x.dtype),
  "plus_integer_zeros": lambda x, y, z: x + jnp.zeros(3, int),
  "plus_folded_zero": lambda x, y, z: x + (jnp.ones_like(x) - 1),
  "plus_zero_entry_of_constant": lambda x, y, z: x + jnp.array([0, 1], x.dtype)[0],
  "plus_zero_in_nested_jit": lambda x, y, z: add(x, 0.0),
  "plus_zero_closed_over_by_scan": lambda x, y, z: using(
    jnp.zeros_like(x), lambda k: repeat(lambda c: c + k, x)
  ),
  "plus_scanned_zeros": lambda x, y, z: fold(jnp.add, x, jnp.zeros((4, 3), x.dtype)),
  "plus_unchanging_zero_carry": lambda x, y, z: repeat(
    lambda c: (c[0] + c[1], c[1]), (x, jnp.zeros_like(x))
  )[0],
  "complex_plus_zero": lambda x, y, z: lax.complex(x, y) + 0j,
  # A product is fused into the sum that uses it.
  "product_plus": lambda x, y, z: x * y + z,
  "minus_product": lambda x, y, z: z - x * y,
  "double_minus_itself": lambda x, y, z: x * 2 - x,
  # Dividing by a constant multiplies by its reciprocal.
  "over_huge_constant": lambda x, y, z: x / huge(x),
  "over_subnormal_constant": lambda x, y, z: x / subnormal(x),
  "over_constant_array": lambda x, y, z: x / np.array([huge(x), 2, 3], x.dtype),
  "over_constant_in_scan": lambda x, y, z: using(
    jnp.full_like(x, huge(x)), lambda k: repeat(lambda c: c / k, x)
  ),
  # Dividing by a power negates the exponent.
  "over_power": lambda x, y, z: x / y**z,
  "one_over_power": lambda x, y, z: 1 / y**z,
  "over_power_used_twice": lambda x, y, z: using(y**z, lambda p: (x / p, p)),
  # What looks non-negative is at least zero, even when it is NaN.
  "abs_at_least_zero": lambda x, y, z: abs(x) >= 0,
  "zero_at_most_abs": lambda x, y, z: lax.le(jnp.zeros_like(x), abs(x)),
  "self_product_at_least_zero": lambda x, y, z: x * x >= 0,
  "square_at_least_zero": lambda x, y, z: jnp.square(x) >= 0,
  "fourth_power_at_least_zero": lambda x, y, z: x**4 >= 0,
  "exp_at_least_zero": lambda x, y, z: jnp.exp(x) >= 0,
  "relu_at_least_zero": lambda x, y, z: jax.nn.relu(x) >= 0,
  "minimum_of_non_negatives": lambda x, y, z: jnp.minimum(abs(x), y * y) >= 0,
  "power_of_non_negative": lambda x, y, z: abs(x) ** y >= 0,
  "choice_of_non_negatives": lambda x, y, z: jnp.where(z > 0, abs(x), y * y) >= 0,
  "masked_non_negative": lambda x, y, z: (z > 0) * abs(x) >= 0,
  "broadcast_non_negative": lambda x, y, z: jnp.broadcast_to(abs(x), (2, 3)) >= 0,
  # A shared power of two leaves a sum.
  "halves_summed": lambda x, y, z: 0.5 * x + y * 0.5,
  "negative_halves_summed": lambda x, y, z: x * -0.5 + y * -0.5,
  "three_quarters_summed": lambda x, y, z: x * 0.25 + y * 0.25 + z * 0.25,
  # Sums are regrouped.
  "sum_of_stack": lambda x, y, z: jnp.stack([x, y]).sum(0),
  "sum_of_broadcast": lambda x, y, z: jnp.broadcast_to(x, (4, 3)).sum(0),
  "last_of_cumsum": lambda x, y, z: jnp.cumsum(x)[-1],
  "unbatched_sum_of_negation": lambda x, y, z: jnp.sum(-x),
  # A sum moves into a scatter-add or an update of zeros.
  "plus_scatter_into_zeros": lambda x, y, z: x + jnp.zeros_like(x).at[jnp.argmax(z)].add(y[0]),
  "plus_scatter_with_repeats": lambda x, y, z: x + z.at[jnp.array([0, 0])].add(y[:2]),
  "one_fixed_entry_added_to_zeros": lambda x, y, z: jnp.zeros_like(x).at[1].add(y[0]),
  "whole_vector_added_to_zeros": lambda x, y, z: jnp.zeros_like(x).at[:].add(y),
  "unbatched_plus_update_of_zeros": lambda x, y, z: (
    x + lax.dynamic_update_slice(jnp.zeros_like(x), y[:1], (jnp.argmax(z),))
  ),
  # A maximum is read off the argmax beside it.
  "max_beside_argmax": lambda x, y, z: (x.max(), x.argmax()),
  "min_beside_argmin": lambda x, y, z: (x.min(), x.argmin()),
  # Roots.
  "log_of_rsqrt": lambda x, y, z: jnp.log(lax.rsqrt(x)),
  "log_of_one_over_sqrt": lambda x, y, z: jnp.log(1 / jnp.sqrt(x)),
  "rsqrt_of_reciprocal_of_abs": lambda x, y, z: lax.rsqrt(1 / abs(x)),
  "rsqrt_of_inverse_square_of_abs": lambda x, y, z: lax.rsqrt(abs(x) ** -2.0),
  # Complex identities.
  "complex_to_the_one": lambda x, y, z: lax.complex(x, y) ** 1.0,
  "complex_to_the_two": lambda x, y, z: lax.complex(x, y) ** 2.0,
  "complex_to_the_three": lambda x, y, z: lax.complex(x, y) ** 3.0,
  "complex_to_the_minus_one": lambda x, y, z: lax.complex(x, y) ** -1.0,
  "complex_times_complex_one": lambda x, y, z: lax.complex(x, y) * (1 + 0j),
  "complex_over_complex_one": lambda x, y, z: lax.complex(x, y) / (1 + 0j),
  "complex_over_complex_constant": lambda x, y, z: lax.complex(x, y) / (2 + 0j),
  "complex_over_power": lambda x, y, z: lax.complex(x, y) / lax.complex(y, z) ** lax.complex(z, x),
}

NEAR_MISSES = {
  "mask_by_way_of_integers": lambda x, y, z: (y > 0).astype(jnp.int32) * x,
  "mask_by_way_of_another_float": lambda x, y, z: (
    (y > 0).astype(other_float(x)).astype(x.dtype) * x
  ),
  "mask_made_by_where": lambda x, y, z: jnp.where(y > 0, 1.0, 0.0) * x,
  "masks_multiplied_first": lambda x, y, z: mask(y) * mask(z) * x,
  "mask_scaled_first": lambda x, y, z: 2 * mask(y) * x,
  "mask_negated_as_float": lambda x, y, z: -mask(y) * x,
  "scalar_mask_times_vector": lambda x, y, z: (y[0] > 0) * x,
  "bool_broadcast_before_conversion": lambda x, y, z: jnp.broadcast_to(y[0] > 0, (3,)) * x,
  "column_mask_times_matrix": lambda x, y, z: mask(y)[:, None] * jnp.outer(x, z),
  "mask_sliced_after_conversion": lambda x, y, z: mask(y)[:2] * x[:2],
  "mask_reversed": lambda x, y, z: mask(y)[::-1] * x,
  "mask_alone_transposed": lambda x, y, z: table_mask(y, z).T * jnp.outer(x, z),
  "mask_alone_reshaped": lambda x, y, z: table_mask(y, z).reshape(9) * jnp.tile(x, 3),
  "mask_behind_barrier": lambda x, y, z: lax.optimization_barrier(mask(y)) * x,
  "mask_from_constant_bools": lambda x, y, z: jnp.array([True, False, True]) * x,
  "mask_all_false_constant": lambda x, y, z: jnp.zeros(3, bool) * x,
  "mask_converted_before_scan": lambda x, y, z: using(
    mask(y), lambda m: repeat(lambda c: c * m, x)
  ),
  "mask_scanned_as_float": lambda x, y, z: fold(jnp.multiply, x, table_mask(y, z)),
  "scanned_scalar_mask_times_vector": lambda x, y, z: fold(jnp.multiply, x, y > 0),
  "mask_as_numerator": lambda x, y, z: mask(y) / x,
  "mask_outer_product": lambda x, y, z: jnp.outer(mask(y), x),
  "matrix_dot_mask": lambda x, y, z: jnp.outer(x, z) @ mask(y),
  "one_hot_dot_matrix": lambda x, y, z: one_hot(y) @ jnp.outer(x, z),
  "identity_dot_vector": lambda x, y, z: jnp.eye(3, dtype=x.dtype) @ x,
  "zeros_dot_vector": lambda x, y, z: jnp.zeros_like(x) @ x,
  "log_of_plain_sum_with_subnormal": lambda x, y, z: jnp.log(x + subnormal(x)),
  "log_of_subnormal_where": lambda x, y, z: jnp.log(jnp.where(x > 0, x, subnormal(x))),
  "log_of_scaled_subnormal_maximum": lambda x, y, z: jnp.log(jnp.maximum(x, subnormal(x)) * y),
  "log_of_smallest_normal_maximum": lambda x, y, z: jnp.log(
    jnp.maximum(x, jnp.finfo(x.dtype).tiny)
  ),
  "over_subnormal_maximum": lambda x, y, z: y / jnp.maximum(abs(x), subnormal(x)),
  "sqrt_of_subnormal_maximum": lambda x, y, z: jnp.sqrt(jnp.maximum(abs(x), subnormal(x))),
  "plus_partly_zero_constant": lambda x, y, z: x + jnp.array([0, 0, 1], x.dtype),
  "plus_zeros_of_both_signs": lambda x, y, z: x + np.array([0.0, -0.0, 0.0], x.dtype),
  "plus_padding": lambda x, y, z: x + jnp.pad(y[:1], (0, 2)),
  "accumulator_that_starts_at_zero": lambda x, y, z: repeat(lambda c: c + x, jnp.zeros_like(x)),
  "zero_minus": lambda x, y, z: 0.0 - x,
  "times_zero": lambda x, y, z: x * 0.0,
  "minus_itself": lambda x, y, z: x - x,
  "over_itself": lambda x, y, z: x / x,
  "equal_to_itself": lambda x, y, z: x == x,
  "added_then_subtracted": lambda x, y, z: (x + y) - x,
  "one_minus_integer_mask_times": lambda x, y, z: (1 - (y > 0)) * x,
  "one_minus_variable_times": lambda x, y, z: (1 - y) * x,
  "one_minus_sigmoid_times": lambda x, y, z: (1 - jax.nn.sigmoid(y)) * x,
  "over_integer_power": lambda x, y, z: x / y**4,
  "over_float_square": lambda x, y, z: x / y**2.0,
  "over_reversed_power": lambda x, y, z: x / (y**z)[::-1],
  "abs_above_zero": lambda x, y, z: abs(x) > 0,
  "abs_at_least_negative_zero": lambda x, y, z: abs(x) >= -0.0,
  "root_at_least_zero": lambda x, y, z: jnp.sqrt(abs(x)) >= 0,
  "sum_of_abs_at_least_zero": lambda x, y, z: abs(x) + abs(y) >= 0,
  "clip_at_least_zero": lambda x, y, z: jnp.clip(x, 0, 1) >= 0,
  "sliced_abs_at_least_zero": lambda x, y, z: abs(x)[0] >= 0,
  "square_of_root": lambda x, y, z: jnp.square(jnp.sqrt(x)),
  "rsqrt_of_reciprocal": lambda x, y, z: lax.rsqrt(1 / x),
  "power_of_one_half": lambda x, y, z: x**0.5,
  "log_of_integer_power": lambda x, y, z: jnp.log(x**2),
  "old_log_of_exp": lambda x, y, z: jnp.log(jnp.exp(x)),
  "old_log2_of_exp2": lambda x, y, z: jnp.log2(jnp.exp2(x)),
  "old_log_of_power": lambda x, y, z: jnp.log(x**1.5),
  "old_product_of_exps": lambda x, y, z: jnp.exp(x) * jnp.exp(y),
  "old_ratio_of_exps": lambda x, y, z: jnp.exp(x) / jnp.exp(y),
  "old_over_exp": lambda x, y, z: x / jnp.exp(y * 0.885),
  "old_power_of_exp": lambda x, y, z: jnp.exp(x) ** y,
  "old_root_of_square": lambda x, y, z: jnp.sqrt(x * x),
  "old_quotient_over": lambda x, y, z: (x / y) / z,
  "old_over_quotient": lambda x, y, z: x / (y / z),
  "old_quotient_over_quotient": lambda x, y, z: (x / y) / (z / x),
  "old_over_broadcast": lambda x, y, z: x / y[0],
  "old_over_broadcast_power": lambda x, y, z: x / y[0] ** z[0],
  "old_mask_over_broadcast": lambda x, y, z: mask(y) / x[0],
  "old_constants_added_in_turn": lambda x, y, z: (x + huge(x)) - huge(x),
  "old_constant_minus_then_plus": lambda x, y, z: (huge(x) - x) - huge(x),
  "old_constants_multiplied_in_turn": lambda x, y, z: (x * 1e30) * 1e-30,
  "old_constant_joins_broadcast": lambda x, y, z: (x * 1e30) * y[0],
  "old_exp2_at_least_zero": lambda x, y, z: jnp.exp2(x) >= 0,
  "old_plus_large_array_of_zeros": lambda x, y, z: x + np.zeros((100, 3), x.dtype),
}
