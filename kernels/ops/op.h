// An op is the whole job for one matrix: load, compute, store. It is a class template over the
// element type, and runs on any platform that gives it a team and an `Io`:
//
//   kSignature       its operands, results and flags
//   constructor      takes the scratch it needs from an `Arena`
//   Run(team, io)    io.Load(i, view) reads input i, and io.Store(i, view) writes output i;
//                    a `Part` given to Load says that the rest is not read;
//                    io.LoadEntries(i, vector, offset, size) reads a run of input i's `size`
//                    entries
//   Work()           roughly how many multiply-adds a matrix takes
//
// It may also have:
//
//   kIterative       it has several valid results, and so must serve any batch well
//   kMayGoOneByOne   a CPU's idle threads may each take a large matrix, with scalar elements
//   IsLong(...)      whether a CPU should instead spread each matrix across the lanes
//   Streamed()       the bytes of one matrix in its operand and its result, for a CPU to prefetch
//   kTinyShapes      it is worth compiling with constant sizes (see tiny.h)
//   kRegisterOrder   up to this order, constant sizes let a GPU keep it in registers
//   kTakesWorkspace  a GPU must also be able to run it in global memory
//
// A call whose results are all empty never reaches `Run`.
#pragma once

#include "kernels/ops/arena.h"
#include "kernels/ops/call.h"
#include "kernels/ops/tiny.h"

namespace jax_linalg::JL_ISA {

template <template <class> class... Ops>
struct OpList {};

JL_INLINE bool KIsTheLesserOfMAndN(const Call& call) {
  return call.size('k') == Min(call.size('m'), call.size('n'));
}

JL_INLINE bool LIsOneLessThanN(const Call& call) { return call.size('l') == call.size('n') - 1; }

// How many real multiply-adds make one of these elements'.
template <class Element>
inline constexpr int kRealWork = kIsComplex<Element> ? 4 : 1;

// rows × cols × depth, which may exceed any integer.
JL_INLINE double Volume(int rows, int cols, int depth) { return 1.0 * rows * cols * depth; }

}  // namespace jax_linalg::JL_ISA
