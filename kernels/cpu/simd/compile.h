// Turns a list of ops into CPU kernels for the instruction set being compiled.
#pragma once

#include "kernels/cpu/caches.h"
#include "kernels/cpu/kernel.h"
#include "kernels/cpu/simd/lone.h"
#include "kernels/cpu/simd/pack_io.h"
#include "kernels/cpu/simd/prefetch.h"

namespace jax_linalg::JL_ISA {

// Constant sizes take most of the time to compile, which the few x86 processors without AVX2 do not
// repay.
#if defined(__x86_64__) && JL_VECTOR_BYTES == 16
inline constexpr bool kHasTinyKernels = false;
#else
inline constexpr bool kHasTinyKernels = true;
#endif

// Runs an op with scalar elements on one matrix. An overload may have a better way for one op.
template <class Op>
JL_INLINE void RunAlone(const Op& op, const LoneIo& io) {
  op.Run(LoneTeam<kVectorRegisters>(), io);
}

template <template <class> class Op, class Element>
struct PackKernel {
  static constexpr int kLanes = kLanesOf<Element>;

  using Scalar = ScalarOf<Element>;
  using Lone = std::conditional_t<kIsComplex<Element>, Complex<Scalar>, Scalar>;
  static constexpr bool kSpreadsAcrossLanes = requires(Op<Element> op) { op.IsLong(1, Caches()); };
  static constexpr bool kIterative = requires { Op<Element>::kIterative; };
  static constexpr bool kHasLone =
      kSpreadsAcrossLanes || kIterative || requires { Op<Element>::kMayGoOneByOne; };

  static Needs NeedsOf(const Call& call) {
    Arena arena;
    const double work = Op<Element>(call, arena).Work() * kRealWork<Element>;
    return {arena.bytes() / kLanes, work};
  }

  template <class E>
  JL_INLINE static cpu::PackPlan PlanFor(const Call& call) {
    Arena arena;
    double cycles = Op<E>(call, arena).Work() * kRealWork<E>;
    if (kSpreadsAcrossLanes && kLanesOf<E> == 1) cycles /= kLanes;
    // Moving a byte through memory costs about a quarter of a cycle.
    return {kLanesOf<E>, arena.bytes(), 100 + cycles + static_cast<double>(arena.bytes()) / 4};
  }

  JL_INLINE static bool GoesOneByOne(const Call& call) {
    if (call.is_on_cells) return false;
    const Caches& caches = cpu::ThisProcessorsCaches();
    if constexpr (kSpreadsAcrossLanes) {
      Arena arena;
      return Op<Element>(call, arena).IsLong(call.batch, caches);
    } else {
      // Both ways give the same bits, so the threads may decide. A pack that fits its cache takes
      // about as long as one matrix alone. One that fills it c times was measured to take as long
      // as ∛c of them, which is to be compared with each thread's share. Rotations need the first
      // level, but the register tiles of a direct method hide the second.
      const size_t cache = kIterative ? caches.l1_bytes : caches.l2_bytes;
      const size_t share = (call.batch + call.threads - 1) / call.threads;
      if (share >= kLanes) return false;
      return share * share * share * cache < PlanFor<Element>(call).scratch_bytes;
    }
  }

  static cpu::PackPlan MakePlan(const Call& call) {
    if constexpr (kHasLone) {
      if (GoesOneByOne(call)) return PlanFor<Lone>(call);
    }
    return PlanFor<Element>(call);
  }

  JL_ROUTINE static void RunOneByOne(const Call& call, int64_t begin, int64_t end, void* scratch) {
    Arena arena(scratch, Arena::kAsCounted);
    const Op<Lone> op(call, arena);
    for (int64_t i = begin; i < end; ++i) RunAlone(op, LoneIo(call, i));
  }

  static cpu::RangeFunction Choose(const Call& call) {
    if constexpr (kHasLone) {
      if (GoesOneByOne(call)) return RunOneByOne;
    }
    cpu::RangeFunction chosen = RunAnyShape;
    if constexpr (kHasTinyKernels) {
      ForEachTinyShape<Op<Element>>([&]<int kOrder, int kColumns>() {
        if (chosen == RunAnyShape && HasTinyShape(call, kOrder, kColumns))
          chosen = RunTiny<kOrder, kColumns>;
      });
      if constexpr (requires { Op<Element>::WithShortForm(call, [](auto) {}); }) {
        Op<Element>::WithShortForm(call, [&]<class Make>(Make) { chosen = RunShort<Make>; });
      }
    }
    return chosen;
  }

  static void Run(const Call& call, int64_t begin, int64_t end, void* scratch) {
    Choose(call)(call, begin, end, scratch);
  }

  JL_ROUTINE static void RunAnyShape(const Call& call, int64_t begin, int64_t end, void* scratch) {
    RunPacks</*kTiny=*/false>(call, begin, end, Arena(scratch, Arena::kAsCounted));
  }

  // With constant sizes and local scratch, the loops unroll and the matrix stays in registers.
  template <int kOrder, int kColumns>
  JL_ROUTINE static void RunTiny(const Call& call, int64_t begin, int64_t end, void*) {
    Element scratch[kTinyScratchElements];
    RunPacks</*kTiny=*/true>(WithTinyShape(call, kOrder, kColumns), begin, end,
                             Arena(scratch, sizeof(scratch)));
  }

  // In a full pack, the lanes then lie at constant distances too.
  template <class Make>
  JL_ROUTINE static void RunShort(const Call& call, int64_t begin, int64_t end, void* scratch) {
    Call own = call;
    own.is_on_cells = false;  // A region's call is for one matrix, and so skips the loop.
    const auto op = Make()(own);
    for (; begin + kLanes <= end; begin += kLanes)
      op.Run(SoloTeam<kVectorRegisters>(), PackIo<Scalar, true>(own, begin, kLanes));
    if (begin < end) RunAnyShape(call, begin, end, scratch);
  }

  template <bool kTiny>
  JL_INLINE static void RunPacks(const Call& call, int64_t begin, int64_t end, Arena arena) {
    const Op<Element> op(call, arena);
    for (int64_t first = begin; first < end; first += kLanes) {
      const int count = static_cast<int>(Min<int64_t>(end - first, kLanes));
      const PackIo<Scalar, kTiny> io(call, first, count);
      if constexpr (requires { op.Streamed(); }) {
        const auto [read, written] = call.is_on_cells ? decltype(op.Streamed()){} : op.Streamed();
        PrefetchRange ranges[] = {{call.inputs[0], (first + kLanes) * read, kLanes * read},
                                  {call.outputs[0], first * written, count * written}};
        op.Run(FetchingTeam(ranges), io);
      } else {
        op.Run(SoloTeam<kVectorRegisters>(), io);
      }
    }
  }

  static constexpr cpu::TypedKernel kEntry = {MakePlan, Run, NeedsOf, Choose};
};

template <template <class> class... Ops>
struct CompiledOps {
  static constexpr cpu::CompiledOp kOps[] = {
      {&Ops<Pack<float>>::kSignature,
       {PackKernel<Ops, Pack<float>>::kEntry, PackKernel<Ops, Pack<double>>::kEntry,
        PackKernel<Ops, Complex<Pack<float>>>::kEntry,
        PackKernel<Ops, Complex<Pack<double>>>::kEntry}}...};
};

// A constant expression, so that loading the library runs none of this instruction set's code.
template <template <class> class... Ops>
consteval cpu::OpTable Compile(OpList<Ops...>) {
  static_assert(sizeof...(Ops) <= kMaxOpsInTable);
  return {CompiledOps<Ops...>::kOps, sizeof...(Ops)};
}

}  // namespace jax_linalg::JL_ISA
