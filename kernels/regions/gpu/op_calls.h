// The instruction that calls an op on cells.
#pragma once

#include "kernels/regions/gpu/arguments.h"
#include "kernels/regions/gpu/cells.h"

namespace jax_linalg::gpu {

// Matrices in regions are small, and panels would triple the code and the registers.
struct TeamWithoutPanels : Team {
  static constexpr int kTileRegisters = 1;
};

// The `Io` (see ops/op.h) of an op within a region.
template <class Cells>
class CellIo {
 public:
  JL_DEVICE CellIo(Team team, const Word* words, Cells cells, const PackedKernelCall& kernel)
      : team_(team), cells_(cells) {
    JL_UNROLL for (int i = 0; i < kMaxBuffers; ++i) {
      tables_[i] = words;
      words += kernel.operand_cells[i];
    }
    JL_UNROLL for (int i = 0; i < kMaxBuffers; ++i) {
      results_[i] = kernel.has_result[i] ? *words++ : 0;
    }
    end_ = words;
  }

  JL_DEVICE const Word* end_of_words() const { return end_; }

  template <class Element>
  JL_DEVICE void Load(int input, Matrix<Element> a, Part = Part::kAll) const {
    constexpr int kParts = kCellsInEntry<Element>;
    ForEachEntry(a, [&](Element& entry, int index) {
      const Word* parts = tables_[input] + index * kParts;
      entry = cells_.template ReadEntry<Element>(parts[0], parts[kParts - 1]);
    });
  }

  template <class Element>
  JL_DEVICE void Store(int output, Matrix<Element> a) const {
    ForEachEntry(a, [&](Element entry, int index) {
      cells_.WriteEntry(results_[output] + index * kCellsInEntry<Element> * kCellStep, entry);
    });
  }

  // A cell gets an index as the real number that it is held in.
  template <class Real>
  JL_DEVICE void StoreIndices(int output, Vector<Real> x) const {
    Store(output, AsRow(x));
  }

 private:
  // Calls body(entry, its row-major index). It subtracts, since a GPU has no integer divider.
  template <class Element, class Body>
  JL_DEVICE void ForEachEntry(Matrix<Element> a, const Body& body) const {
    team_.Sync();
    int row = 0, row_start = 0;
    Spread(team_, a.rows * a.cols, [&](int index) {
      JL_NO_UNROLL for (; index - row_start >= a.cols; row_start += a.cols)++ row;
      body(a(row, index - row_start), index);
    });
    team_.Sync();
  }

  Team team_;
  Cells cells_;
  const Word *tables_[kMaxBuffers], *end_;
  Word results_[kMaxBuffers];
};

JL_DEVICE Call Unpacked(const PackedKernelCall& kernel) {
  Call call = {};
  JL_UNROLL for (int i = 0; i < kMaxFlags; ++i) call.flags[i] = kernel.flags[i];
  JL_UNROLL for (int i = 0; i <= 'z' - 'a'; ++i) call.sizes[i] = kernel.sizes[i];
  return call;
}

template <class Cells, template <class> class... Ops>
JL_DEVICE const Word* CallOp(OpList<Ops...>, Team team, const Word* words, Cells cells,
                             const PackedKernelCall* kernels, char* scratch) {
  const PackedKernelCall& kernel = kernels[Read<format::Kernel>(words).kernel];
  const CellIo io(team, words, cells, kernel);
  WithElement<Cells>(static_cast<Dtype>(kernel.dtype), [&]<class Element>() {
    const auto run = [&]<class Op>() {
      Arena arena(scratch, Arena::kAsCounted, Arena::Padding::kBanks);
      Op(Unpacked(kernel), arena).Run(TeamWithoutPanels{team}, io);
      return true;
    };
    int place = 0;
    ((kernel.op == place++ && run.template operator()<Ops<Element>>()) || ...);
  });
  return io.end_of_words();
}

}  // namespace jax_linalg::gpu
