"""Every use of JAX's internals, and every difference between its versions.

Importing this module fails if the internals have moved; the loader then leaves JAX as it is.
"""

import functools
import importlib
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import jax
from jax._src import core, dispatch, lib, mesh, xla_bridge, xla_metadata
from jax._src.custom_partitioning_sharding_rule import SdyShardingRule, sdy_sharding_rule_to_mlir
from jax._src.interpreters import ad, batching, mlir, partial_eval, pxla
from jax._src.lax import linalg

from jax_linalg.ops import Op

# What JAX has renamed since 0.5.0, the last version with a ROCm 6 runtime.
_jaxlib = vars(lib).get("_jax") or vars(lib)["xla_extension"]
_metadata_state = vars(jax._src).get("xla_metadata_lib", xla_metadata)

# Whether XLA can split our calls along the batch. If not, it gathers their operands.
CAN_PARTITION = hasattr(jax.ffi, "register_ffi_target_as_batch_partitionable")
STOCK_SPLITS_FFT_BATCHES = jax.__version_info__ >= (0, 12)
# Without CAN_PARTITION, stock JAX splits only these, which are plain HLO on some platform.
_SPLIT_BY_STOCK = ("cholesky", "triangular_solve", "lu_pivots_to_permutation")

Aval = core.ShapedArray
Equation = core.JaxprEqn
Jaxpr = core.Jaxpr
Primitive = core.Primitive
Context = mlir.LoweringRuleContext
LoweringRule = Callable[..., Sequence[Any]]

is_constant_shape = core.is_constant_shape
lower_fun = mlir.lower_fun

_default_lowerings = mlir._lowerings
_platform_lowerings = mlir._platform_specific_lowerings


@functools.cache
def linalg_primitives() -> dict[str, Primitive]:
  """JAX's linear algebra primitives, its FFT and its product, by name."""
  found = (*vars(linalg).values(), jax.lax.fft_p, jax.lax.dot_general_p)
  return {p.name: p for p in found if isinstance(p, Primitive)}


def register_target(name: str, handler: Any, platform: str, api_version: int) -> None:
  if platform == "cpu":
    # `jax.ffi` defers this until the backend starts, where a refusal would stop JAX altogether.
    _jaxlib.register_custom_call_target(name, handler, platform, api_version)
  else:
    # GPU plugins collect the targets of "CUDA" and "ROCM", and no other spelling.
    jax.ffi.register_ffi_target(name, handler, platform.upper(), api_version)


def register_batch_partitionable(name: str) -> None:
  if CAN_PARTITION:
    jax.ffi.register_ffi_target_as_batch_partitionable(name)


def partitioning_obstacle(op: str, partitions: int) -> str | None:
  """Why a kernel would cost more communication than stock JAX, if it would."""
  if not CAN_PARTITION and partitions > 1 and op in _SPLIT_BY_STOCK:
    return "several devices need shard_map or a newer JAX"
  return None


def lacking(ops: Iterable[Op]) -> list[str]:
  """The names of the ops whose primitives this JAX does not have."""
  return [op.name for op in ops if (op.primitive_name or op.name) not in linalg_primitives()]


def limitations(ops: Iterable[Op]) -> list[str]:
  """What the plugin could do with a newer JAX."""
  missing = lacking(ops)
  return missing if CAN_PARTITION else [*missing, "sharded batches outside shard_map"]


def placement(arrays: Sequence[Any]) -> tuple[str, int]:
  """The platform on which a function of these arrays would run, and on how many devices."""
  # An array that is not committed goes wherever the others are.
  placed = (a for a in arrays if not isinstance(a, core.Tracer) and getattr(a, "committed", True))
  shardings = [s for a in placed if (s := getattr(a, "sharding", None)) is not None]
  concrete = (s for s in shardings if not isinstance(getattr(s, "mesh", None), mesh.AbstractMesh))
  devices = (device for s in concrete for device in s.device_set)
  # Where there is no mesh, JAX 0.5.0 has an empty tuple.
  counts = [getattr(mesh.get_abstract_mesh(), "size", 1), *(s.num_devices for s in shardings)]
  return platform_of(next(devices, None) or pxla.get_default_device()), max(1, *counts)


def known_sharding(array: Any) -> Any:
  """That of an array, of a stand-in for one or of a type. A tracer has only its type's."""
  return getattr(array.aval if isinstance(array, core.Tracer) else array, "sharding", None)


def platform_of(device: Any) -> str:
  """The name under which lowerings are registered: "cuda" or "rocm" where a device says "gpu"."""
  return xla_bridge.canonicalize_platform(device.platform)


def gpu_architectures(platform: str) -> set[str]:
  """What the local "cuda" or "rocm" devices are ("9.0", "gfx942"). Never starts a backend."""
  backend = xla_bridge._backends.get(platform)
  return {d.compute_capability for d in backend.local_devices()} if backend else set()


# Lowering.


def stock_lowering(primitive: Primitive, platform: str) -> LoweringRule | None:
  entry = _platform_lowerings[platform].get(primitive)
  if entry is None and primitive in (linalg.schur_p, linalg.hessenberg_p):
    return functools.partial(_without_stock_rule, primitive, platform)
  entry = entry or _default_lowerings.get(primitive)
  return cast(LoweringRule | None, getattr(entry, "rule", entry))  # Once it was the bare rule.


def _without_stock_rule(
  primitive: Primitive, platform: str, ctx: Context, *operands: Any, **params: Any
) -> Sequence[Any]:
  """Stands in where JAX has no rule for a platform, or in old versions one that only raises."""
  if all(is_constant_shape(aval.shape) and 0 in aval.shape for aval in ctx.avals_out):
    return [mlir.full_like_aval(ctx, 0, aval) for aval in ctx.avals_out]
  raise NotImplementedError(
    f"stock JAX has no {primitive.name} on {platform}, and jax-linalg does not serve this call"
    " (see jax_linalg.explain)"
  )


def register_lowering(primitive: Primitive, rule: LoweringRule, platform: str | None) -> None:
  mlir.register_lowering(primitive, rule, platform=platform)


def is_for_export(ctx: Context) -> bool:
  return ctx.module_context.lowering_parameters.for_export


def partition_count(ctx: Context) -> int:
  """Over how many devices the compiler may yet split the operands."""
  axes: Any = ctx.module_context.axis_context
  if not CAN_PARTITION and hasattr(axes, "manual_axes"):
    return math.prod(n for axis, n in axes.mesh.shape.items() if axis not in axes.manual_axes)
  return getattr(axes, "num_devices", 1)


def may_be_sharded_along(
  avals: Sequence[Any], axes: Sequence[Iterable[int]], partitions: int
) -> bool:
  """Whether the types leave it open that some array is split along one of its given axes."""
  if not CAN_PARTITION:  # Types say nothing of shardings.
    return partitions > 1
  for aval, own_axes in zip(avals, axes, strict=True):
    grid, spec = aval.sharding.mesh, aval.sharding.spec
    if (partitions > 1 and grid.empty) or any(grid.shape[axis] > 1 for axis in grid.auto_axes):
      return True
    if any(getattr(spec, "partitions", spec)[axis] is not None for axis in own_axes):
      return True
    if getattr(spec, "unreduced", None) or getattr(spec, "reduced", None):
      return True
  return False


def partition_count_within(equation: Equation, outside: int) -> int:
  """What `partition_count` will be in the equation's subjaxprs."""
  if equation.primitive.name != "shard_map":
    return outside
  automatic = () if CAN_PARTITION else equation.params["auto"]
  return math.prod(equation.params["mesh"].shape[axis] for axis in automatic)


def custom_call(
  ctx: Context, target: str, operands: Sequence[Any], batch_rank: int, flags: Mapping[str, int]
) -> list[Any]:
  """A row-major FFI call that XLA may split along its leading `batch_rank` axes."""
  if _has_info_result(ctx):
    *results, info = ctx.avals_out
    values = custom_call(ctx.replace(avals_out=results), target, operands, batch_rank, flags)
    return [*values, mlir.full_like_aval(ctx, 0, info)]
  attributes = _partitioning_attributes(ctx, batch_rank) if CAN_PARTITION else {}
  return list(jax.ffi.ffi_lowering(target, extra_attributes=attributes)(ctx, *operands, **flags))


def reshape(value: Any, aval: Any) -> Any:
  if tuple(value.type.shape) == aval.shape:
    return value
  return mlir.hlo.reshape(mlir.ir.RankedTensorType.get(aval.shape, value.type.element_type), value)


def transpose(value: Any, order: Sequence[int]) -> Any:
  if list(order) == sorted(order):
    return value
  return mlir.hlo.transpose(value, mlir.dense_int_array(order))


def _has_info_result(ctx: Context) -> bool:
  """In JAX 0.5.0 `tridiagonal` also returns LAPACK's status, which is zero for any valid call."""
  is_tridiagonal = ctx.primitive is linalg.tridiagonal_p
  return is_tridiagonal and [aval.dtype.name for aval in ctx.avals_out[4:]] == ["int32"]


def _partitioning_attributes(ctx: Context, batch_rank: int) -> dict[str, Any]:
  factors = (f"f{i}" for i in itertools.count())
  batch = tuple(next(factors) for _ in range(batch_rank))

  def mappings(avals: Sequence[Any]) -> tuple[tuple[str, ...], ...]:
    return tuple((*batch, *(next(factors) for _ in a.shape[batch_rank:])) for a in avals)

  def types(avals: Sequence[Any]) -> list[Any]:
    return [mlir.ir.RankedTensorType.get(a.shape, mlir.dtype_to_ir_type(a.dtype)) for a in avals]

  rule = SdyShardingRule(mappings(ctx.avals_in), mappings(ctx.avals_out))  # type: ignore[arg-type]
  return {
    "mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": str(batch_rank)}),
    "sdy.sharding_rule": sdy_sharding_rule_to_mlir(rule, types(ctx.avals_in), types(ctx.avals_out)),
  }


# Marks on equations. They are part of jit's cache key, and stay on through every transformation.


def marking(marks: Mapping[str, str]) -> AbstractContextManager[None]:
  return xla_metadata.set_xla_metadata(**marks)


def marks_of(source: Context | Equation) -> Mapping[str, Any]:
  """An equation's own marks, and during lowering also those of the equations around it."""
  if not isinstance(source, Context):
    return source.ctx.xla_metadata or {}
  # A jaxpr traced before `disabled()` and evaluated within it is marked on its top level only.
  own = source.jaxpr_eqn_ctx and source.jaxpr_eqn_ctx.xla_metadata
  return {**(_metadata_state.current_xla_metadata() or {}), **(own or {})}


# Jaxprs.


def live_jaxpr(f: Callable[..., Any], *args: Any) -> Jaxpr:
  """What is left of `f` for lowering, with high-level primitives expanded and dead code gone."""
  traced = jax.jit(f).trace(*args)
  jaxpr = (traced.lojax if hasattr(type(traced), "lojax") else traced).jaxpr.jaxpr
  return partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]


def lowered_subjaxprs(equation: Equation, platform: str | None = None) -> Iterator[Jaxpr]:
  params = equation.params
  if equation.primitive.name == "custom_linear_solve":  # Its others serve only derivatives.
    params = {"solve": params["jaxprs"].solve}
  elif platform and (owners := params.get("branches_platforms")):  # `lax.platform_dependent`.
    index = next((i for i, names in enumerate(owners) if names and platform in names), -1)
    params = {"branch": params["branches"][index]}
  return core.jaxprs_in_params(params)


def operands_of_solver(equation: Equation, operands: Sequence[Any]) -> list[Any]:
  """Of one value for each operand of a `custom_linear_solve`, those that its solver takes."""
  lengths = equation.params["const_lengths"]
  start = lengths.matvec + lengths.vecmat
  return [*operands[start : start + lengths.solve], *operands[sum(lengths) :]]


def devices_named_in(jaxpr: Jaxpr) -> int:
  """Over how many devices the shardings and meshes within a program spread it."""
  counts = [1, *map(devices_named_in, core.subjaxprs(jaxpr))]
  params = (param for equation in jaxpr.eqns for param in equation.params.values())
  for value in (v for param in params for v in (param if type(param) is tuple else [param])):
    if isinstance(value, jax.sharding.Sharding):
      counts.append(value.num_devices)
    elif isinstance(value, jax.sharding.Mesh | jax.sharding.AbstractMesh):
      counts.append(value.size)
  return max(counts)


def on_dead_code(primitive: Primitive, rewrite: Callable[[list[bool], Equation], Equation]) -> None:
  """Lets `rewrite(used outputs, equation)` replace each equation that survives elimination."""
  stock = partial_eval.dce_rules.get(primitive, partial_eval._default_dce_rule)

  # JAX 0.12 passes one more argument before the equation.
  def rule(used_outputs: list[bool], *args: Any) -> Any:
    used_inputs, equation = stock(used_outputs, *args)
    if equation is not None and equation.primitive is primitive:
      equation = rewrite(used_outputs, equation)
    return used_inputs, equation

  partial_eval.dce_rules[primitive] = rule


def define_primitive(
  name: str,
  abstract_eval: Callable[..., Sequence[Any]],
  expand: Callable[..., Sequence[Any]],
) -> Primitive:
  """A primitive of one batched operand that means `expand`, and is transformed as `expand` is."""
  primitive = Primitive(name)
  primitive.multiple_results = True
  primitive.def_impl(lambda *args, **params: dispatch.apply_primitive(primitive, *args, **params))
  primitive.def_abstract_eval(abstract_eval)

  def jvp(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    tangents = [ad.instantiate_zeros(t) for t in tangents]
    return jax.jvp(lambda *args: expand(*args, **params), list(primals), tangents)

  def batch(args: Sequence[Any], axes: Sequence[int], **params: Any) -> Any:
    results = primitive.bind(jax.numpy.moveaxis(args[0], axes[0], 0), **params)
    return results, [0] * len(results)

  ad.primitive_jvps[primitive] = jvp
  batching.primitive_batchers[primitive] = batch
  register_lowering(primitive, lower_fun(expand, multiple_results=True), None)
  return primitive


def define_function(
  name: str,
  results: Callable[..., Sequence[tuple[Any, tuple[int, ...]]]],
  batch: Callable[..., Any],
  plain: Callable[..., Sequence[Any]],
  plain_if_split: Callable[..., Sequence[Any]],
) -> Primitive:
  """Adds to `linalg_primitives` one of our own. See `_functions.kernel.Kernel`."""

  def abstract_eval(*operands: Any, **params: Any) -> list[Any]:
    return [_with_batch_of(operands[-1], *result) for result in results(*operands, **params)]

  def lower(ctx: Context, *operands: Any, **params: Any) -> Any:
    # Much of JAX's linear algebra refuses explicit shardings, so leave them to the compiler.
    typed: list[Sequence[Any]] = [ctx.avals_in, ctx.avals_out]
    avals_in, avals_out = ([Aval(aval.shape, aval.dtype) for aval in avals] for avals in typed)
    rule = lower_fun(plain_if_split if partition_count(ctx) > 1 else plain, multiple_results=True)
    with _without_mesh():
      return rule(ctx.replace(avals_in=avals_in, avals_out=avals_out), *operands, **params)

  primitive = Primitive(name)
  primitive.multiple_results = True
  primitive.def_impl(lambda *args, **params: dispatch.apply_primitive(primitive, *args, **params))
  primitive.def_abstract_eval(abstract_eval)
  batching.primitive_batchers[primitive] = batch
  register_lowering(primitive, lower, None)
  if not CAN_PARTITION:  # That `shard_map` wants to be told that replicas stay equal.
    shard_map = importlib.import_module("jax.experimental.shard_map")
    shard_map.register_standard_check(primitive)
    shard_map.register_standard_rewrite(primitive)
  linalg_primitives()[name] = primitive
  return primitive


def _with_batch_of(matrices: Any, dtype: Any, core_shape: tuple[int, ...]) -> Any:
  """The type of a result that is sharded, and varies within `shard_map`, as these matrices do."""
  shape = matrices.shape[:-2] + core_shape
  if not CAN_PARTITION:
    return Aval(shape, dtype)
  spec = matrices.sharding.spec
  batch = getattr(spec, "partitions", spec)[:-2]
  sharding = matrices.sharding.update(spec=type(spec)(*batch, *[None] * len(core_shape)))
  return matrices.update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding)


def _without_mesh() -> AbstractContextManager[Any]:
  return mesh.use_abstract_mesh(mesh.empty_abstract_mesh) if CAN_PARTITION else nullcontext()


def _check_internals() -> None:
  """Fails now for what would otherwise fail in the middle of a user's program."""
  fields: dict[Any, set[str]] = {
    Context: {"avals_in", "avals_out", "jaxpr_eqn_ctx", "module_context", "primitive", "replace"},
    mlir.ModuleContext: {"axis_context", "lowering_parameters"},
    mlir.LoweringParameters: {"for_export"},
    Equation: {"ctx", "invars", "outvars", "params", "primitive", "replace"},
    core.JaxprEqnContext: {"xla_metadata"},
    core: {"jaxprs_in_params"},
    mlir: {
      "dense_int_array",
      "dtype_to_ir_type",
      "hlo",
      "full_like_aval",
      "ir",
      "ir_attribute",
      "register_lowering",
    },
    xla_metadata: {"set_xla_metadata"},
    _metadata_state: {"current_xla_metadata"},
    partial_eval: {"dce_jaxpr", "dce_rules"},
    ad: {"instantiate_zeros"},
    dispatch: {"apply_primitive"},
  }
  for owner, wanted in fields.items():
    arguments = inspect.signature(owner).parameters if isinstance(owner, type) else ()
    if missing := wanted - {*dir(owner), *getattr(owner, "__annotations__", ()), *arguments}:
      raise ImportError(f"{owner.__name__} has no {', '.join(sorted(missing))}")
  if not callable(stock_lowering(linalg.lu_p, "cpu")):
    raise ImportError("lowering rules are stored in another way")
  if CAN_PARTITION:
    inspect.signature(sdy_sharding_rule_to_mlir).bind("rule", "operand types", "result types")
  names = list(inspect.signature(partial_eval._default_dce_rule).parameters)
  if names[:1] + names[-1:] != ["used_outs", "eqn"]:
    raise ImportError("the rules for dead code elimination take other arguments")


_check_internals()
