"""The primitive behind `fusion`. It is here because all of it needs JAX's internals."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax._src import core, dispatch, lib
from jax._src.interpreters import ad, mlir, partial_eval

from jax_linalg._jax.backends import gpu_architectures
from jax_linalg._jax.lowering import Context
from jax_linalg._jax.primitives import define_batching
from jax_linalg._jax.versions import open_jaxpr

_LEAST_CUDNN = 90101

# Since JAX 0.12 a jaxpr holds its own constants.
_close = vars(core).get("ClosedJaxpr", lambda jaxpr, consts: jaxpr)

fusion_p = core.Primitive("jax_linalg_fusion")
fusion_p.multiple_results = True


def call(f: Callable[..., Any], *arrays: Any) -> Any:
  """`f(*arrays)`, as one equation whose operands include what `f` closes over."""
  closed, shapes = jax.make_jaxpr(f, return_shape=True)(*arrays)
  if closed.effects or len(closed.out_avals) != 1:
    results = core.jaxpr_as_fun(closed)(*arrays)
  else:
    body = partial_eval.convert_constvars_jaxpr(open_jaxpr(closed))
    results = fusion_p.bind(*closed.consts, *arrays, body=body)
  return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _plain(*operands: Any, body: Any) -> list[Any]:
  return core.eval_jaxpr(body, [], *operands)


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, body: Any) -> Any:
  # The derivative needs values from inside the body, which a fused kernel does not give.
  moving = [i for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]

  def of_moving(*values: Any) -> list[Any]:
    given = dict(zip(moving, values, strict=True))
    return _plain(*(given.get(i, primal) for i, primal in enumerate(primals)), body=body)

  return jax.jvp(of_moving, [primals[i] for i in moving], [tangents[i] for i in moving])


def _batch(operands: Sequence[Any], axes: Sequence[int | None], *, body: Any) -> Any:
  mapped = jax.vmap(functools.partial(_plain, body=body), in_axes=tuple(axes))
  # cuDNN's products have one batch axis, which leads every operand.
  stays_fused = all(axis == 0 and x.ndim <= 3 for x, axis in zip(operands, axes, strict=True))
  return call(mapped, *operands) if stays_fused else mapped(*operands), [0]


def is_available() -> bool:
  capabilities = gpu_architectures("cuda")
  if not capabilities:  # Lowering ahead of time, for a device that is not here.
    return True
  versions: Any = lib.cuda_versions
  return min(map(float, capabilities)) >= 8 and versions.cudnn_get_version() >= _LEAST_CUDNN


lower_plainly = mlir.lower_fun(_plain)


def lower_fused(ctx: Context, *operands: Any, body: Any) -> Sequence[Any]:
  # A call of the body as a function of its own, which then becomes the called computation.
  results = mlir.core_call_lowering(ctx, *operands, name="fusion", call_jaxpr=_close(body, []))
  plain_call = results[0].owner
  return mlir.hlo.CustomCallOp(
    [result.type for result in plain_call.results],
    plain_call.operands,
    call_target_name="__cudnn$fusion",
    called_computations=mlir.ir.ArrayAttr.get([plain_call.attributes["callee"]]),
  ).results


fusion_p.def_impl(functools.partial(dispatch.apply_primitive, fusion_p))
fusion_p.def_abstract_eval(lambda *operands, body: [var.aval for var in body.outvars])
ad.primitive_jvps[fusion_p] = _jvp
define_batching(fusion_p, _batch)
mlir.register_lowering(fusion_p, lower_plainly)
