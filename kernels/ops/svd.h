#pragma once

#include "kernels/algorithms/svd.h"
#include "kernels/ops/op.h"

namespace jax_linalg::JL_ISA {

template <class Element>
JL_INLINE SvdWork<Element> NewSvdWork(int k, Arena& arena) {
  const auto waiting = [&] {
    return arena.NewVector<Rotation<RealOf<Element>>>(RotationsToDefer<Element>(k));
  };
  return {arena.NewVector<RealOf<Element>>(k - 1), arena.NewVector<Element>(k),
          arena.NewVector<Element>(k - 1), waiting(), waiting()};
}

// a → values, [u, vh]. The shapes of u and vh say whether they are thin or full.
template <class Element>
class SvdOp {
 public:
  enum Flag { kComputeUv };
  static constexpr Signature kSignature = {
      .name = "svd",
      .flags = {"compute_uv"},
      .inputs = {{"mn"}},
      .outputs = {{"k", Holds::kReals},
                  {"mp", Holds::kValues, kComputeUv},
                  {"qn", Holds::kValues, kComputeUv}},
      .accepts =
          [](const Call& call) {
            const auto is = [&](char p, char q) {
              return call.size('p') == call.size(p) && call.size('q') == call.size(q);
            };
            return KIsTheLesserOfMAndN(call) && call.size('k') > 0 &&
                   (!call.flags[kComputeUv] || is('k', 'k') || is('m', 'n'));
          },
      .requirement = "there must be min(m, n) > 0 values, and u and vh both thin or both full"};
  static constexpr TinyShapes kTinyShapes = TinyShapes::kSquare;
  static constexpr int kRegisterOrder = 4;
  static constexpr bool kIterative = true;
  static constexpr bool kTakesWorkspace = true;

  JL_INLINE SvdOp(const Call& call, Arena& arena)
      : compute_uv_(call.flags[kComputeUv]),
        k_(call.size('k')),
        a_(arena.NewMatrix<Element>(call.size('m'), call.size('n'))),
        values_(arena.NewVector<RealOf<Element>>(k_)),
        work_(NewSvdWork<Element>(k_, arena)),
        u_(arena.NewColumns<Element>(a_.rows, Max(call.size('p'), 0))),
        vh_(arena.NewMatrix<Element>(Max(call.size('q'), 0), a_.cols)) {}

  JL_INLINE double Work() const {
    return Volume(k_, k_, 100 + (compute_uv_ ? 4 * k_ : 0)) +
           Volume(a_.rows, a_.cols + u_.cols, 2 * k_);
  }

  template <class Team, class Io>
  JL_INLINE void Run(Team team, const Io& io) const {
    io.Load(0, a_);
    Svd(team, a_, values_, compute_uv_, u_, vh_, work_);
    io.Store(0, AsRow(values_));
    if (compute_uv_) {
      io.Store(1, u_);
      io.Store(2, vh_);
    }
  }

 private:
  bool compute_uv_;
  int k_;
  Matrix<Element> a_;
  Vector<RealOf<Element>> values_;
  SvdWork<Element> work_;
  Matrix<Element> u_, vh_;
};

}  // namespace jax_linalg::JL_ISA
