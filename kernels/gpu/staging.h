// The `Io`s (see ops/op.h) of a GPU. The teams of a warp have adjacent matrices, and copy them all
// together, so that their global loads and stores coalesce.
#pragma once

#include "kernels/gpu/kernel.h"
#include "kernels/gpu/teams.h"
#include "kernels/ops/op.h"

namespace jax_linalg::gpu {

// The threads that copy together: a warp, or a team if that is larger.
class Convoy {
 public:
  JL_DEVICE explicit Convoy(int team_threads)
      : threads(Max(team_threads, WarpWidth())),
        teams(threads.size() / team_threads),
        place(threads.rank() / team_threads),
        teams_in_block_(BlockThreads() / team_threads),
        team_in_block_(ThreadIndex() / team_threads) {}

  JL_DEVICE char* SharedSlot(size_t slot_bytes) const {
    return SharedMemory() + team_in_block_ * static_cast<int>(slot_bytes);
  }

  // Calls body(first matrix) for each of the convoy's shares of the batch.
  template <class Body>
  JL_DEVICE void ForEachShare(int64_t batch, const Body& body) const {
    const int64_t step = int64_t{GridBlocks()} * teams_in_block_;
    int64_t first = int64_t{BlockIndex()} * teams_in_block_ + (team_in_block_ - place);
    for (; first < batch; first += step) body(first);
  }

  const Team threads;
  const int teams, place;  // How many it has, and which is this thread's.

 private:
  const int teams_in_block_, team_in_block_;
};

// Copies to and from views of each team's slot of scratch. Teams beyond the batch repeat its last
// matrix and store nothing, so that they need no code of their own. A thread issues `kInFlight`
// loads before it waits for one.
template <int kInFlight>
class StagedIo {
 public:
  JL_DEVICE StagedIo(const Arguments& arguments, const Convoy& convoy, int64_t first)
      : call_(arguments.call),
        convoy_(convoy),
        first_(first),
        count_(static_cast<int>(Min<int64_t>(call_.batch - first, convoy.teams))),
        slot_bytes_(static_cast<int>(arguments.slot_bytes)),
        leads_team_((convoy.threads.rank() & (arguments.team_threads - 1)) == 0) {}

  template <class Element>
  JL_DEVICE void Load(int input, Matrix<Element> a, Part = Part::kAll) const {
    const unsigned size = a.rows * a.cols, total = convoy_.teams * size,
                   step = convoy_.threads.size();
    const Element* source = static_cast<const Element*>(call_.inputs[input]) + first_ * size;
    convoy_.threads.Sync();
    for (unsigned start = convoy_.threads.rank(); start < total; start += kInFlight * step) {
      Element loaded[kInFlight];
      JL_UNROLL for (int k = 0; k < kInFlight; ++k) {
        const unsigned index = start + k * step;
        loaded[k] = source[Min(index, (count_ - 1) * size + index % size)];
      }
      JL_UNROLL for (int k = 0; k < kInFlight; ++k) {
        if (start + k * step < total) Entry(a, start + k * step) = loaded[k];
      }
    }
    convoy_.threads.Sync();
  }

  template <class Element>
  JL_DEVICE void Store(int output, Matrix<Element> a) const {
    StoreAs<Element>(output, a);
  }

  template <class Real>
  JL_DEVICE void StoreIndices(int output, Vector<Real> x) const {
    StoreAs<int32_t>(output, AsRow(x));
  }

  // For an op whose batch includes the axis 'z'.
  template <class Element>
  JL_DEVICE void LoadColumn(int input, Vector<Element> x) const {
    const Element* source = static_cast<const Element*>(call_.inputs[input]);
    ForEachInColumns(x, [&](Element& entry, int64_t offset, bool) { entry = source[offset]; });
  }
  template <class Element>
  JL_DEVICE void StoreColumn(int output, Vector<Element> x) const {
    Element* target = static_cast<Element*>(call_.outputs[output]);
    ForEachInColumns(x, [&](Element& entry, int64_t offset, bool in_batch) {
      if (in_batch) target[offset] = entry;
    });
  }

  template <class Body>
  JL_DEVICE void ForEachMatrix(const Body& body) const {
    if (leads_team_ && convoy_.place < count_) body(first_ + convoy_.place);
  }

 private:
  // Entry `index` of the convoy's matrices, counted as in a buffer. `a` is this team's.
  template <class Element>
  JL_DEVICE Element& Entry(Matrix<Element> a, unsigned index) const {
    const unsigned size = a.rows * a.cols, cols = a.cols, within = index % size;
    char* own = reinterpret_cast<char*>(&a(within / cols, within % cols));
    return *reinterpret_cast<Element*>(own + (static_cast<int>(index / size) - convoy_.place) *
                                                 slot_bytes_);
  }

  // Adjacent threads take adjacent columns, and each keeps to one.
  template <class Element, class Copy>
  JL_DEVICE void ForEachInColumns(Vector<Element> x, const Copy& copy) const {
    const int team = convoy_.threads.rank() % convoy_.teams;
    const int64_t width = call_.size('z'), column = first_ + Min(team, count_ - 1);
    const int64_t start = column / width * x.size * width + column % width;
    convoy_.threads.ForEachPair(x.size, convoy_.teams, [&](int i, int) {
      copy(Entry(AsRow(x), team * x.size + i), start + i * width, team < count_);
    });
  }

  template <class Stored, class Element>
  JL_DEVICE void StoreAs(int output, Matrix<Element> a) const {
    const int size = a.rows * a.cols;
    Stored* target = static_cast<Stored*>(call_.outputs[output]) + first_ * size;
    convoy_.threads.ForEach(
        0, count_ * size, [&](int index) { target[index] = static_cast<Stored>(Entry(a, index)); });
  }

  const Call& call_;
  const Convoy& convoy_;
  int64_t first_;
  int count_, slot_bytes_;
  bool leads_team_;
};

// Copies to and from registers, by way of the thread's slot of shared memory.
class RegisterIo {
 public:
  JL_DEVICE RegisterIo(const Arguments& arguments, const Convoy& convoy, int64_t first)
      : staged_(arguments, convoy, first), slot_(convoy.SharedSlot(arguments.slot_bytes)) {}

  template <class Element>
  JL_DEVICE void Load(int input, Matrix<Element> a, Part = Part::kAll) const {
    staged_.Load(input, InSlot(a));
    Copy(InSlot(a), a);
  }

  template <class Element>
  JL_DEVICE void Store(int output, Matrix<Element> a) const {
    Copy(a, InSlot(a));
    staged_.Store(output, InSlot(a));
  }

  template <class Real>
  JL_DEVICE void StoreIndices(int output, Vector<Real> x) const {
    Copy(AsRow(x), InSlot(AsRow(x)));
    staged_.StoreIndices(output, InSlot(AsRow(x)).Row(0));
  }

 private:
  template <class Element>
  JL_DEVICE Matrix<Element> InSlot(Matrix<Element> a) const {
    return {reinterpret_cast<Element*>(slot_), a.rows, a.cols, a.cols, 1};
  }

  template <class Element>
  JL_DEVICE static void Copy(Matrix<Element> from, Matrix<Element> to) {
    for (int i = 0; i < to.rows; ++i) {
      for (int j = 0; j < to.cols; ++j) to(i, j) = from(i, j);
    }
  }

  StagedIo<8> staged_;
  char* slot_;
};

}  // namespace jax_linalg::gpu
