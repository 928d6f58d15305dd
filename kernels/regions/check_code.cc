#include "kernels/regions/check_code.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace jax_linalg::regions {
namespace {

constexpr int kDeepestNesting = 64;

Word Count(Word word) { return Within(word, 0, kMostInInstruction); }
Word Size(Word word) { return Within(word, 1, kMostInInstruction); }
Word Flag(Word word) { return Within(word, 0, 1); }

class CodeChecker {
 public:
  explicit CodeChecker(DecodedProgram& decoded) : decoded_(decoded), outline_(decoded.outline) {}

  // `last_step` is the largest of the enclosing loop, and `passes` how often the code may run.
  void CheckBody(Reader code, int64_t last_step, double passes, int depth) {
    Require(depth < kDeepestNesting, "loops are nested too deeply");
    decoded_.nesting = std::max(decoded_.nesting, depth);
    decoded_.most_steps = std::max(decoded_.most_steps, passes);
    while (!code.done()) {
      const Word opcode = code.Any();
      if (opcode == format::Loop::kOpcode) {
        const auto loop = code.Next<format::Loop>();
        const int64_t steps = Within(loop.steps, -1, INT_MAX);
        Flag(loop.counts_down);
        const double most = steps < 0 ? INFINITY : std::max(static_cast<double>(steps), 1.0);
        CheckBody(code.Take(loop.length), std::max<int64_t>(steps - 1, 0), passes * most,
                  depth + 1);
      } else if (opcode == format::If::kOpcode) {
        const auto branch = code.Next<format::If>();
        Cells(branch.cell, 1);
        CheckBody(code.Take(branch.length), last_step, passes, depth + 1);
      } else {
        CheckPlain(opcode, code, last_step);
      }
    }
  }

 private:
  void CheckPlain(Word opcode, Reader& code, int64_t last_step) const {
    switch (opcode) {
      case format::Map::kOpcode: {
        const auto map = code.Next<format::Map>();
        Cells(map.to, Size(map.count));
        return Table(code, int64_t{map.count} * Arity(map.function));
      }
      case format::StridedMap::kOpcode: {
        const auto map = code.Next<format::StridedMap>();
        Cells(map.to, Size(map.count));
        return Walks(code, Arity(map.function), map.count - 1);
      }
      case format::Sum::kOpcode:
        return CheckSum(code.Next<format::Sum>(), code, /*factors=*/1);
      case format::SumOfProducts::kOpcode:
        return CheckSum(code.Next<format::SumOfProducts>(), code, /*factors=*/2);
      case format::Product::kOpcode:
        return CheckProduct(code);
      case format::Kernel::kOpcode:
        return CheckKernel(code);
      case format::Load::kOpcode: {
        const auto load = code.Next<format::Load>();
        const BufferType& buffer = Readable(load.buffer);
        return Cells(load.to, Runs(code, load.runs, buffer, load.stride * last_step));
      }
      case format::Store::kOpcode: {
        const auto store = code.Next<format::Store>();
        return Table(code,
                     Runs(code, store.runs, Writable(store.buffer), store.stride * last_step));
      }
      case format::AtStep::kOpcode: {
        const auto at = code.Next<format::AtStep>();
        Cells(at.cell, 1);
        const Word transfer = code.Any();
        Require(transfer == format::Load::kOpcode || transfer == format::Store::kOpcode,
                "only a load or a store can have a step of its own");
        return CheckPlain(transfer, code, Within(at.last, 0, INT_MAX));
      }
      // The interpreter keeps each position in range, so offsets and strides may be anything.
      case format::Fetch::kOpcode: {
        const auto fetch = code.Next<format::Fetch>();
        Require(Readable(fetch.buffer).size > 0, "an empty buffer cannot be indexed");
        ExamplesReach(Readable(fetch.buffer));
        Cells(fetch.to, Count(fetch.count));
        return Positions(code, fetch.count);
      }
      case format::Deposit::kOpcode: {
        const auto deposit = code.Next<format::Deposit>();
        const BufferType& buffer = Writable(deposit.buffer);
        ExamplesReach(buffer);
        Require(!Flag(deposit.adds) || buffer.number_bytes > 1, "truths cannot be added");
        return Updates(code, Count(deposit.count));
      }
      case format::Gather::kOpcode: {
        const auto gather = code.Next<format::Gather>();
        CheckIndexedCells(gather);
        Cells(gather.to, gather.count);
        return Positions(code, gather.count);
      }
      case format::Scatter::kOpcode: {
        const auto scatter = code.Next<format::Scatter>();
        CheckIndexedCells(scatter);
        Flag(scatter.adds);
        return Updates(code, scatter.count);
      }
      case format::Take::kOpcode: {
        const auto take = code.Next<format::Take>();
        Cells(take.to, Count(take.count));
        return Walks(code, take.count, last_step);
      }
      case format::Put::kOpcode: {
        const auto put = code.Next<format::Put>();
        Cells(put.to, Count(put.count) * (last_step + 1));
        return Table(code, put.count);
      }
      case format::MarkFirst::kOpcode:
        return Cells(code.Next<format::MarkFirst>().to, 1);
      case format::ExampleIndex::kOpcode: {
        const auto index = code.Next<format::ExampleIndex>();
        Within(index.axis, 0, outline_.axis_count - 1);
        return Cells(index.to, 1);
      }
      case format::StepIndex::kOpcode:
        return Cells(code.Next<format::StepIndex>().to, 1);
      case format::BreakUnless::kOpcode:
        return Cells(code.Next<format::BreakUnless>().cell, 1);
      default:
        throw MalformedProgram("an instruction is unknown");
    }
  }

  static int Arity(Word function) {
    Require(ArityOf(function) > 0, "a function is unknown");
    return ArityOf(function);
  }

  void CheckSum(const auto& sum, Reader& code, int factors) const {
    Within(sum.type, 0, static_cast<Word>(Type::kF64));
    Cells(sum.to, Count(sum.count));
    Table(code, int64_t{sum.count} * Count(sum.terms) * factors);
  }

  // How far the entries of a matrix lie from its first cell.
  struct Extent {
    int64_t before = 0, after = 0;

    void Walk(Word stride, int64_t length, int64_t parts) {
      const int64_t reach = Within(stride, -kMostCells, kMostCells) * (length - 1) * parts;
      (reach < 0 ? before : after) += reach;
    }
  };

  void CheckProduct(Reader& code) const {
    const auto product = code.Next<format::Product>();
    const int64_t parts = Within(product.dtype, 0, static_cast<Word>(Dtype::kC128)) < 2 ? 1 : 2;
    Cells(product.to, parts * Count(product.count) * Size(product.rows) * Size(product.columns));
    Extent a, b;
    a.Walk(product.a_down, product.rows, parts);
    a.Walk(product.a_across, Size(product.depth), parts);
    b.Walk(product.b_down, product.depth, parts);
    b.Walk(product.b_across, product.columns, parts);
    for (int i = 0; i < product.count; ++i) {
      const auto factors = code.Next<format::Factors>();
      Span(factors.a, a.before, a.after + parts - 1);
      Span(factors.b, b.before, b.after + parts - 1);
    }
  }

  void CheckKernel(Reader& code) const {
    const Word number = code.Next<format::Kernel>().kernel;
    const KernelCall& kernel =
        decoded_.kernels[Within(number, 0, std::ssize(decoded_.kernels) - 1)];
    for (int i = 0; i < kernel.operand_count; ++i) Table(code, kernel.operand_cells[i]);
    for (int i = 0; i < kernel.result_count; ++i) Cells(code.Any(), kernel.result_cells[i]);
  }

  void CheckIndexedCells(const auto& instruction) const {
    Within(instruction.type, 0, kTypeCount - 1);
    Cells(instruction.first, Within(instruction.size, 1, kMostCells));
    Flag(instruction.lanes_alike);
    Count(instruction.count);
  }

  void Positions(Reader& code, int count) const {
    for (int i = 0; i < count; ++i) Cells(code.Next<format::Position>().index, 1);
  }

  void Updates(Reader& code, int count) const {
    for (int i = 0; i < count; ++i) {
      const auto update = code.Next<format::Update>();
      Cells(update.index, 1);
      Cells(update.cell, 1);
    }
  }

  // An example may read back what it has written, but not a sum.
  const BufferType& Readable(Word number) const {
    const BufferType& buffer = decoded_.buffers[Within(number, 0, outline_.buffer_count - 1)];
    Require(buffer.sums == Sums::kNone, "a sum cannot be read");
    return buffer;
  }

  const BufferType& Writable(Word number) const {
    return decoded_.buffers[Within(number, decoded_.operand_count, outline_.buffer_count - 1)];
  }

  // Where the last example's numbers start in a buffer.
  int64_t ExamplesReach(const BufferType& buffer) const {
    int64_t reach = 0;
    for (int axis = 0; axis < outline_.axis_count; ++axis) {
      reach += int64_t{buffer.strides[axis]} * (outline_.axis_sizes[axis] - 1);
      Require(reach < buffer.reachable, "an example lies beyond a buffer");
    }
    return reach;
  }

  // Returns how many numbers the runs have. The steps of the loop move them by up to `moved`.
  int64_t Runs(Reader& code, Word count, const BufferType& buffer, int64_t moved) const {
    const int64_t end = buffer.reachable - std::max<int64_t>(moved, 0) - ExamplesReach(buffer);
    int64_t total = 0;
    for (int left = Within(count, 1, INT_MAX); left > 0; --left) {
      const auto run = code.Next<format::Run>();
      Within(run.offset, std::max<int64_t>(-moved, 0), end);
      total += Within(run.length, 1, end - run.offset);
    }
    return total;
  }

  // The cells from `before` to `after` away from the one that a word names.
  void Span(Word word, int64_t before, int64_t after) const {
    const int64_t index = word / kCellStep;
    Require(word % kCellStep == 0 && index + before >= 0 && index + after < outline_.cell_count,
            "a cell is out of range");
  }
  void Cells(Word first, int64_t count) const { Span(first, 0, count - 1); }
  void Table(Reader& code, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) Cells(code.Any(), 1);
  }
  void Walks(Reader& code, int count, int64_t steps) const {
    for (int i = 0; i < count; ++i) {
      const auto walk = code.Next<format::Walk>();
      Require(walk.distance % kCellStep == 0, "a cell is out of range");
      const int64_t reach = walk.distance / kCellStep * steps;
      Span(walk.first, std::min<int64_t>(reach, 0), std::max<int64_t>(reach, 0));
    }
  }

  DecodedProgram& decoded_;
  const Outline& outline_;
};

}  // namespace

void CheckCode(Reader code, DecodedProgram& decoded) {
  CodeChecker(decoded).CheckBody(code, /*last_step=*/0, /*passes=*/1, /*depth=*/0);
}

}  // namespace jax_linalg::regions
