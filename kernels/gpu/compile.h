// Turns a list of ops into GPU kernels.
#pragma once

#include "kernels/gpu/staging.h"

namespace jax_linalg::gpu {

// A matrix larger than this would leave too few registers for the arithmetic.
inline constexpr size_t kMostBytesInRegisters = 512;

// Calls `body` through functions that are inlined one after another. The compiler optimises each in
// turn, and each time it unrolls one more level of loops whose bounds depend on the level above.
template <int kLevels, class Body>
constexpr void Unrolled(const Body& body) {
  if constexpr (kLevels == 0)
    body();
  else
    Unrolled<kLevels - 1>(body);
}

// One thread for each matrix, which is square and of a constant order.
template <class Op, class Element, int kOrder>
JL_KERNEL InRegisters(const Arguments arguments) {
  const CopyGroup group(1);
  group.ForEachShare(arguments.call.batch, [&](int64_t first) {
    Unrolled<3>([&] {
      const Call call = WithTinyShape(arguments.call, kOrder, kOrder);
      Element scratch[kTinyScratchElements];
      Arena arena(scratch, sizeof(scratch));
      Op(call, arena).Run(RegisterTeam(), RegisterIo(arguments, group, first));
    });
  });
}

// A team for each matrix. With `kGlobal`, a block whose scratch is in the workspace.
template <class Op, bool kGlobal, class Members = Team>
JL_KERNEL InTeams(const Arguments arguments) {
  const CopyGroup group(arguments.team_threads);
  group.ForEachShare(arguments.call.batch, [&](int64_t first) {
    char* slot = kGlobal ? arguments.workspace + first * arguments.slot_bytes
                         : group.SharedSlot(arguments.slot_bytes);
    Arena arena(slot, Arena::kAsCounted, Arena::Padding::kBanks);
    Op(arguments.call, arena)
        .Run(Members(arguments.team_threads), StagedIo<8>(arguments, group, first));
  });
}

inline const void* AddressOf(void (*kernel)(Arguments)) {
  return reinterpret_cast<const void*>(kernel);
}

// The class that does an op in registers: its own, unless this is specialised.
template <class Op>
struct RegisterForm {
  using Type = Op;
};

template <class Op, class Element, int kOrder = 2>
Variant RegisterVariant(const Call& call) {
  constexpr size_t kBytes = kOrder * kOrder * sizeof(Element);
  if constexpr (requires { requires kOrder <= Op::kRegisterOrder; } &&
                kBytes <= kMostBytesInRegisters) {
    if (HasTinyShape(call, kOrder, kOrder))
      return {AddressOf(InRegisters<Op, Element, kOrder>), kBytes};
    return RegisterVariant<Op, Element, kOrder + 1>(call);
  }
  return {};
}

template <template <class> class Op, class Element>
Variants VariantsFor(const Call& call) {
  Arena arena(Arena::Padding::kBanks);
  const Op<Element> op(call, arena);
  Variants variants = {sizeof(Element),
                       RegisterVariant<typename RegisterForm<Op<Element>>::Type, Element>(call),
                       {AddressOf(InTeams<Op<Element>, false>), arena.bytes()},
                       {},
                       op.Work() * kRealWork<Element>};
  if constexpr (requires { Op<Element>::kTakesWorkspace; }) {
    variants.in_global_memory = {AddressOf(InTeams<Op<Element>, true>), arena.bytes()};
  }
  if constexpr (requires { op.TeamThreads(); }) variants.team_threads = op.TeamThreads();
  return variants;
}

template <template <class> class... Ops>
OpTable Compile(OpList<Ops...>) {
  static_assert(sizeof...(Ops) <= kMaxOpsInTable);
  static const CompiledOp ops[] = {
      {&Ops<float>::kSignature,
       {VariantsFor<Ops, float>, VariantsFor<Ops, double>, VariantsFor<Ops, Complex<float>>,
        VariantsFor<Ops, Complex<double>>}}...};
  return {ops, sizeof...(Ops)};
}

// A table that every platform has, and the second bodies of its ops (see bodies/second_body.h).
template <template <class> class... Ops, template <class> class... SecondBodies>
OpTable Compile(OpList<Ops...>, OpList<SecondBodies...>) {
  return Compile(OpList<Ops..., SecondBodies...>());
}

}  // namespace jax_linalg::gpu
