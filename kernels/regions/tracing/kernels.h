// Runs ops on symbols.
#pragma once

#include "kernels/algorithms/pivoting.h"
#include "kernels/ops/op.h"
#include "kernels/regions/tracing/symbol.h"

namespace jax_linalg::JL_ISA {

// One thread, with a CPU's panels or with none. The width of a strip changes no bit.
template <bool kPanels>
struct TracingTeam : SoloTeam<kPanels ? 8 : 2> {
  bool Any(SymbolicMask) const { return true; }

  template <int kWidth, class Body>
  void ForEachStrip(Constant<kWidth>, int begin, int end, const Body& body) const {
    for (int i = begin; i < end; ++i) body(i, Constant<1>());
  }
};

// Any row may turn out to be the partner.
template <class T>
class RowExchange<Symbol<T>> {
 public:
  RowExchange(int k, int end, Symbol<T> partner) : k_(k), end_(end), partner_(partner) {}

  template <class Team, class Element>
  void Apply(Team, Matrix<Element> a) const {
    for (int i = k_ + 1; i < end_; ++i) {
      for (int j = 0; j < a.cols; ++j) SwapWhere(partner_ == i, a(k_, j), a(i, j));
    }
  }

 private:
  int k_, end_;
  Symbol<T> partner_;
};

// The `Io` (see ops/op.h) of a tape. An op loads its operands in order.
template <class T>
class TapeIo {
 public:
  template <class Element>
  void Load(int, Matrix<Element> a, Part = Part::kAll) const {
    ForEachNumber(a, [](Symbol<T>& x) { x = Symbol<T>::NextInput(); });
  }

  template <class Element>
  void Store(int output, Matrix<Element> a) const {
    ForEachNumber(a, [&](Symbol<T> x) { results_[output].push_back(x.value()); });
  }

  void StoreIndices(int output, Vector<Symbol<T>> x) const { Store(output, AsRow(x)); }

  std::vector<tracing::Value> Outputs() const {
    std::vector<tracing::Value> outputs;
    for (const auto& result : results_) outputs.insert(outputs.end(), result.begin(), result.end());
    return outputs;
  }

 private:
  template <class Element, class Body>
  static void ForEachNumber(Matrix<Element> a, const Body& body) {
    for (int i = 0; i < a.rows; ++i) {
      for (int j = 0; j < a.cols; ++j) {
        if constexpr (kIsComplex<Element>) {
          body(a(i, j).re);
          body(a(i, j).im);
        } else {
          body(a(i, j));
        }
      }
    }
  }

  mutable std::vector<tracing::Value> results_[kMaxBuffers];
};

template <template <class> class Kernel, class Element, bool kPanels>
tracing::Tape TraceWith(const Call& call) {
  Recorder recorder(sizeof(ScalarOf<Element>) == 8);
  Arena counter;
  Kernel<Element>(call, counter);
  std::vector<tracing::Value> scratch(counter.bytes() / sizeof(tracing::Value), tracing::kZero);
  Arena arena(scratch.data(), counter.bytes());
  const TapeIo<ScalarOf<Element>> io;
  Kernel<Element>(call, arena).Run(TracingTeam<kPanels>(), io);
  return recorder.Finish(io.Outputs());
}

template <template <class> class Kernel, bool kPanels>
tracing::Tape TraceAnyDtype(const Call& call) {
  constexpr tracing::Tape (*kByDtype[])(const Call&) = {
      TraceWith<Kernel, Symbol<float>, kPanels>, TraceWith<Kernel, Symbol<double>, kPanels>,
      TraceWith<Kernel, Complex<Symbol<float>>, kPanels>,
      TraceWith<Kernel, Complex<Symbol<double>>, kPanels>};
  return kByDtype[static_cast<int>(call.dtype)](call);
}

// Panels change the bits only of a kernel that applies reflectors. The others go without.
enum class Reflects { kNo, kYes };

template <template <class> class Kernel, Reflects kReflects>
tracing::Tape TraceKernel(const Call& call, bool panels) {
  return panels ? TraceAnyDtype<Kernel, kReflects == Reflects::kYes>(call)
                : TraceAnyDtype<Kernel, false>(call);
}

}  // namespace jax_linalg::JL_ISA
