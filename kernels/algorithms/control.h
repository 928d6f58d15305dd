// Branches and loops that depend on data, in a form that the tracer of regions can record.
//
// A plain `if (team.Any(mask))` is for work that is cheap or common. The tracer always takes it, so
// it must be harmless to the lanes outside the mask. So must the bodies that are given to these.
#pragma once

#include "kernels/algorithms/complex.h"

namespace jax_linalg::JL_ISA {

// Runs a body that is rarely needed, if any lane needs it.
template <class Mask, class Body>
JL_INLINE void IfAnyLane(Mask mask, const Body& body) {
  if (AnyLane(mask)) [[unlikely]]
    body();
}

// The same for a body that has a team's loops in it.
template <class Team, class Mask, class Body>
JL_INLINE void IfAny(Team team, Mask mask, const Body& body) {
  if (team.Any(mask)) [[unlikely]]
    body();
}

// Repeats a step until every lane has finished, or until it has been completed `most_steps` times.
template <class Real>
class BoundedLoop {
 public:
  JL_INLINE explicit BoundedLoop(int most_steps) : steps_left_(most_steps) {}

  // The step asks `Ends` once, and returns if it does. `Run` returns the lanes that did not finish.
  template <class Step>
  JL_INLINE MaskOf<Real> Run(const Step& step) {
    while (!ended_) step();
    return unfinished_;
  }

  // `any` says whether some lane is unfinished, which a team has often found out already.
  JL_INLINE bool Ends(MaskOf<Real> unfinished, bool any) {
    unfinished_ = unfinished;
    ended_ = !any || steps_left_-- == 0;
    return ended_;
  }
  JL_INLINE bool Ends(MaskOf<Real> unfinished) { return Ends(unfinished, AnyLane(unfinished)); }

 private:
  int steps_left_;
  bool ended_ = false;
  MaskOf<Real> unfinished_{};
};

}  // namespace jax_linalg::JL_ISA
