// The `Io`s (see ops/op.h) of a GPU. The teams of a warp have adjacent matrices, and copy them all
// together, so that their global loads and stores coalesce.
#pragma once

#include "kernels/gpu/kernel.h"
#include "kernels/gpu/teams.h"
#include "kernels/ops/op.h"

namespace jax_linalg::gpu {

// The threads that copy together: a warp, or a team if that is larger.
class CopyGroup {
 public:
  JL_DEVICE explicit CopyGroup(int team_threads)
      : threads(Max(team_threads, WarpWidth())),
        teams(threads.size() / team_threads),
        place(threads.rank() / team_threads),
        teams_in_block_(BlockThreads() / team_threads),
        team_in_block_(ThreadIndex() / team_threads) {}

  JL_DEVICE char* SharedSlot(size_t slot_bytes) const {
    return SharedMemory() + team_in_block_ * static_cast<int>(slot_bytes);
  }

  // Calls body(first matrix) for each of the group's shares of the batch.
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

// Counts through the entries of a group's matrices in the order of a buffer, a group's width at a
// time, and keeps track of where each lies in scratch. It divides only to start.
template <class Element>
class Cursor {
 public:
  // `a` is this team's matrix, which is not empty.
  JL_DEVICE Cursor(Matrix<Element> a, const CopyGroup& group, int slot_bytes)
      : first_(reinterpret_cast<char*>(a.data) - group.place * slot_bytes),
        rows_(a.rows),
        cols_(a.cols) {
    const int row_bytes = a.row_stride * sizeof(Element),
              col_bytes = a.col_stride * sizeof(Element);
    const auto place_of = [&](unsigned index) {
      const unsigned line = index / cols_, matrix = line / rows_;
      const int i = line - matrix * rows_, j = index - line * cols_;
      return Place{i, j, matrix * slot_bytes + i * row_bytes + j * col_bytes};
    };
    at_ = place_of(group.threads.rank());
    step_ = place_of(group.threads.size());
    next_row_ = row_bytes - cols_ * col_bytes;
    next_matrix_ = slot_bytes - rows_ * row_bytes;
  }

  JL_DEVICE Element& Next() {
    Element& entry = *reinterpret_cast<Element*>(first_ + at_.offset);
    at_ = {at_.i + step_.i, at_.j + step_.j, at_.offset + step_.offset};
    if (at_.j >= cols_) at_ = {at_.i + 1, at_.j - cols_, at_.offset + next_row_};
    if (at_.i >= rows_) at_ = {at_.i - rows_, at_.j, at_.offset + next_matrix_};
    return entry;
  }

 private:
  struct Place {
    int i, j;
    unsigned offset;  // It may wrap around past the last entry.
  };

  char* first_;
  int rows_, cols_, next_row_, next_matrix_;
  Place at_, step_;
};

// Copies to and from views of each team's slot of scratch. Teams beyond the batch get ones and
// store nothing, so that they need no code of their own. A thread issues `kInFlight` loads before
// it waits for one.
template <int kInFlight>
class StagedIo {
 public:
  JL_DEVICE StagedIo(const Arguments& arguments, const CopyGroup& group, int64_t first)
      : call_(arguments.call),
        group_(group),
        first_(first),
        count_(static_cast<int>(Min<int64_t>(call_.batch - first, group.teams))),
        slot_bytes_(static_cast<int>(arguments.slot_bytes)),
        leads_team_((group.threads.rank() & (arguments.team_threads - 1)) == 0) {}

  template <class Element>
  JL_DEVICE void Load(int input, Matrix<Element> a, Part = Part::kAll) const {
    const int size = a.rows * a.cols, step = group_.threads.size(), present = count_ * size;
    if (size == 0) return;
    const Element* source = static_cast<const Element*>(call_.inputs[input]) + first_ * size;
    Cursor cursor(a, group_, slot_bytes_);
    group_.threads.Sync();
    int index = group_.threads.rank();
    JL_NO_UNROLL for (; index + (kInFlight - 1) * step < present; index += kInFlight * step) {
      Element loaded[kInFlight];
      JL_UNROLL for (int k = 0; k < kInFlight; ++k) loaded[k] = source[index + k * step];
      JL_UNROLL for (int k = 0; k < kInFlight; ++k) cursor.Next() = loaded[k];
    }
    JL_NO_UNROLL for (; index < group_.teams * size; index += step) cursor.Next() =
        index < present ? source[index] : Element(1);
    group_.threads.Sync();
  }

  template <class Element>
  JL_DEVICE void LoadEntries(int input, Vector<Element> x, int64_t offset, int64_t size) const {
    const Element* source =
        static_cast<const Element*>(call_.inputs[input]) + first_ * size + offset;
    Cursor cursor(AsRow(x), group_, slot_bytes_);
    group_.threads.ForEach(0, group_.teams * x.size, [&](int index) {
      const int team = index / x.size;
      cursor.Next() = team < count_ ? source[team * size + index % x.size] : Element(1);
    });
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
    if (leads_team_ && group_.place < count_) body(first_ + group_.place);
  }

 private:
  // Adjacent threads take adjacent columns, and each keeps to one.
  template <class Element, class Copy>
  JL_DEVICE void ForEachInColumns(Vector<Element> x, const Copy& copy) const {
    const int team = group_.threads.rank() % group_.teams;
    const int64_t width = call_.size('z'), column = first_ + Min(team, count_ - 1);
    const int64_t start = column / width * x.size * width + column % width;
    auto* column_data = reinterpret_cast<Element*>(reinterpret_cast<char*>(x.data) +
                                                   (team - group_.place) * slot_bytes_);
    group_.threads.ForEachPair(x.size, group_.teams, [&](int i, int) {
      copy(column_data[i], start + i * width, team < count_);
    });
  }

  template <class Stored, class Element>
  JL_DEVICE void StoreAs(int output, Matrix<Element> a) const {
    const int size = a.rows * a.cols;
    if (size == 0) return;
    Stored* target = static_cast<Stored*>(call_.outputs[output]) + first_ * size;
    Cursor cursor(a, group_, slot_bytes_);
    group_.threads.ForEach(0, count_ * size,
                           [&](int index) { target[index] = static_cast<Stored>(cursor.Next()); });
  }

  const Call& call_;
  const CopyGroup& group_;
  int64_t first_;
  int count_, slot_bytes_;
  bool leads_team_;
};

// Copies to and from registers, by way of the thread's slot of shared memory.
class RegisterIo {
 public:
  JL_DEVICE RegisterIo(const Arguments& arguments, const CopyGroup& group, int64_t first)
      : staged_(arguments, group, first), slot_(group.SharedSlot(arguments.slot_bytes)) {}

  template <class Element>
  JL_DEVICE void Load(int input, Matrix<Element> a, Part = Part::kAll) const {
    staged_.Load(input, InSlot(a));
    Copy(InSlot(a), a);
  }

  // Transposes within the slot, since the indices of registers must be constants.
  template <class Element>
  JL_DEVICE void LoadSquare(int input, Matrix<Element> a, bool transpose) const {
    staged_.Load(input, transpose ? InSlot(a).Transposed() : InSlot(a));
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
