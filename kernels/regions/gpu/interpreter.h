// Takes an example through a region's program, with a team of threads that share each instruction.
// The teams of a warp go through loops and branches together, as the lanes of a pack do.
#pragma once

#include "kernels/regions/gpu/arithmetic.h"
#include "kernels/regions/gpu/indexing.h"
#include "kernels/regions/gpu/op_calls.h"
#include "kernels/regions/gpu/transfers.h"

namespace jax_linalg::gpu {

// The way through loops. A kernel has no call stack, so the outer ones wait in scratch.
class Loops {
 public:
  JL_DEVICE Loops(Team team, const RegionArguments& arguments, char* slot)
      : team_(team),
        words_(arguments.words),
        code_end_(arguments.code_end),
        waiting_(reinterpret_cast<LoopState*>(slot + arguments.loops_offset)),
        end_(words_ + code_end_) {}

  JL_DEVICE bool is_outside() const { return innermost_.head == 0; }
  JL_DEVICE const Word* end_of_body() const { return end_; }
  JL_DEVICE int step() const { return step_; }

  // Each of these returns the next instruction.

  JL_DEVICE const Word* Enter(const Word* words) {
    team_.Once([&] { *waiting_ = innermost_; });
    ++waiting_;
    Resume({static_cast<Word>(words - words_), 0});
    return Read<format::Loop>(words).steps == 0 ? Leave() : words;
  }

  JL_DEVICE const Word* StartNextPass() {
    const Word* words = words_ + innermost_.head;
    const Word steps = Read<format::Loop>(words).steps;
    if (steps < 0) return words;
    Resume({innermost_.head, innermost_.pass + 1});
    return innermost_.pass == steps ? Leave() : words;
  }

  JL_DEVICE const Word* Leave() {
    const Word* after = end_;
    if (!is_outside()) Resume(*--waiting_);
    return after;
  }

 private:
  JL_DEVICE void Resume(LoopState loop) {
    innermost_ = loop;
    const Word* words = words_ + loop.head;
    const auto head = Read<format::Loop>(words);
    end_ = is_outside() ? words_ + code_end_ : words + head.length;
    const bool counts_down = !is_outside() && head.steps > 0 && head.counts_down;
    step_ = counts_down ? head.steps - 1 - loop.pass : loop.pass;
  }

  Team team_;
  const Word* words_;
  Word code_end_;
  LoopState *waiting_, innermost_ = {};
  const Word* end_;
  int step_ = 0;
};

template <class Cells>
JL_DEVICE void Interpret(Team team, const RegionArguments& arguments, const Example& example,
                         Cells cells, char* slot) {
  Loops loops(team, arguments, slot);
  // A spare team cannot read back what it would have stored, so its values must decide no loop.
  const auto holds_for_any = [&](Word cell) {
    return team.Any(cells.Get(cell) != 0 && !example.is_spare());
  };
  const auto write_once = [&](Word cell, int32_t value) {
    if (team.rank() == 0) cells.Write(cell, value);
  };
  ClearSums(team, arguments, example);
  const Word* words = arguments.words + arguments.code;
  while (true) {
    if (words == loops.end_of_body()) {
      if (loops.is_outside()) return;
      words = loops.StartNextPass();
      continue;
    }
    team.Sync();
    Word opcode = Read<Word>(words);
    int step = loops.step();
    if (opcode == format::AtStep::kOpcode) {
      const auto at = Read<format::AtStep>(words);
      step = Max(Min(cells.template Read<Word>(at.cell), at.last), 0);
      opcode = Read<Word>(words);
    }
    switch (opcode) {
      case format::Map::kOpcode:
      case format::StridedMap::kOpcode:
        words = Map(team, words, cells, opcode == format::StridedMap::kOpcode);
        break;
      case format::Sum::kOpcode:
      case format::SumOfProducts::kOpcode:
        words = Sum(team, words, cells, opcode == format::Sum::kOpcode ? 1 : 2);
        break;
      case format::Product::kOpcode:
        words = MultiplyMatrices(team, words, cells);
        break;
      case format::Kernel::kOpcode:
        words =
            CallOp(RegionOps(), team, words, cells, arguments.kernels, slot + arguments.ops_offset);
        break;
      case format::Load::kOpcode:
        words = Load(team, words, cells, example, step);
        break;
      case format::Store::kOpcode:
        words = Store(team, words, cells, example, step);
        break;
      case format::Fetch::kOpcode:
        words = Fetch(team, words, cells, example);
        break;
      case format::Deposit::kOpcode:
        words = Deposit(team, words, cells, example);
        break;
      case format::Gather::kOpcode:
        words = Gather(team, words, cells);
        break;
      case format::Scatter::kOpcode:
        words = Scatter(team, words, cells);
        break;
      case format::Take::kOpcode:
        words = Take(team, words, cells, step);
        break;
      case format::Put::kOpcode:
        words = Put(team, words, cells, step);
        break;
      case format::MarkFirst::kOpcode:
        write_once(Read<format::MarkFirst>(words).to, example.is_first() ? -1 : 0);
        break;
      case format::ExampleIndex::kOpcode: {
        const auto head = Read<format::ExampleIndex>(words);
        write_once(head.to, example.index_along(head.axis));
        break;
      }
      case format::StepIndex::kOpcode:
        write_once(Read<format::StepIndex>(words).to, step);
        break;
      case format::Loop::kOpcode:
        words = loops.Enter(words);
        break;
      case format::BreakUnless::kOpcode:
        if (!holds_for_any(Read<format::BreakUnless>(words).cell)) words = loops.Leave();
        break;
      case format::If::kOpcode: {
        const auto head = Read<format::If>(words);
        if (!holds_for_any(head.cell)) words += head.length;
        break;
      }
      default:  // The handler refuses any other.
        return;
    }
  }
}

// `slot` is this team's scratch.
template <class Bits>
JL_DEVICE void InterpretBatch(const RegionArguments& arguments, const CopyGroup& group,
                              char* slot) {
  const Team team(arguments.team_threads);
  const Cells<Bits> cells(slot, arguments.is_wide);
  Spread(team, arguments.constant_count, [&](int i) {
    const Word* words = arguments.words + arguments.constants;
    const format::Constant halves = ReadMany<format::Constant>(words, arguments.constant_count)[i];
    const uint64_t low = static_cast<uint32_t>(halves.low),
                   high = static_cast<uint32_t>(halves.high);
    cells.Set(i * kCellStep, static_cast<Bits>(high << 32 | low));
  });
  group.ForEachShare(arguments.batch, [&](int64_t first) {
    Interpret(team, arguments, Example(arguments, first + group.place), cells, slot);
  });
}

}  // namespace jax_linalg::gpu
