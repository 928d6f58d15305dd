// Turns a list of ops into CPU kernels for the instruction set being compiled.
#pragma once

#include "kernels/cpu/kernel.h"
#include "kernels/cpu/simd/pack_io.h"

namespace jax_linalg::JL_ISA {

template <template <class> class Op, class Element>
struct PackKernel {
  static constexpr int kLanes = kLanesOf<Element>;

  static cpu::Plan MakePlan(const Call& call) {
    Arena arena;
    const double work = Op<Element>(call, arena).Work() * (kIsComplex<Element> ? 4 : 1);
    // Moving a byte through memory costs about a quarter of a cycle.
    return {kLanes, arena.bytes(), 100 + work + static_cast<double>(arena.bytes()) / 4};
  }

  static void Run(const Call& call, int64_t begin, int64_t end, void* scratch) {
    bool done = false;
    ForEachTinyShape<Op<Element>>([&]<int kOrder, int kColumns>() {
      if (done || !HasTinyShape(call, kOrder, kColumns)) return;
      RunTiny<kOrder, kColumns>(call, begin, end);
      done = true;
    });
    if (!done) RunPacks</*kTiny=*/false>(call, begin, end, scratch);
  }

  // With constant sizes and local scratch, the loops unroll and the matrix stays in registers.
  template <int kOrder, int kColumns>
  JL_ROUTINE static void RunTiny(const Call& call, int64_t begin, int64_t end) {
    Element scratch[kTinyScratchElements];
    RunPacks</*kTiny=*/true>(WithTinyShape(call, kOrder, kColumns), begin, end, scratch);
  }

  template <bool kTiny>
  JL_INLINE static void RunPacks(const Call& call, int64_t begin, int64_t end, void* scratch) {
    Arena arena(scratch);
    const Op<Element> op(call, arena);
    for (int64_t first = begin; first < end; first += kLanes) {
      const int count = static_cast<int>(Min<int64_t>(end - first, kLanes));
      op.Run(SoloTeam<kVectorRegisters>(), PackIo<ScalarOf<Element>, kTiny>(call, first, count));
    }
  }

  static constexpr cpu::TypedKernel kEntry = {MakePlan, Run};
};

template <template <class> class... Ops>
struct CompiledOps {
  static constexpr cpu::Kernel kKernels[] = {
      {&Ops<Pack<float>>::kSignature,
       {PackKernel<Ops, Pack<float>>::kEntry, PackKernel<Ops, Pack<double>>::kEntry,
        PackKernel<Ops, Complex<Pack<float>>>::kEntry,
        PackKernel<Ops, Complex<Pack<double>>>::kEntry}}...};
};

// A constant expression, so that loading the library runs none of this instruction set's code.
template <template <class> class... Ops>
consteval cpu::KernelTable Compile(OpList<Ops...>) {
  static_assert(sizeof...(Ops) <= cpu::kMaxKernelsInTable);
  return {CompiledOps<Ops...>::kKernels, sizeof...(Ops)};
}

}  // namespace jax_linalg::JL_ISA
