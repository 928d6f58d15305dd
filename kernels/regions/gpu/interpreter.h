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

  JL_DEVICE const Word* Enter(const Word* head) {
    team_.Once([&] { *waiting_ = innermost_; });
    ++waiting_;
    Resume({static_cast<Word>(head - words_), 0});
    return head[kSteps] == 0 ? Leave() : head + kBody;
  }

  JL_DEVICE const Word* StartNextPass() {
    const Word* head = words_ + innermost_.head;
    if (head[kSteps] < 0) return head + kBody;
    Resume({innermost_.head, innermost_.pass + 1});
    return innermost_.pass == head[kSteps] ? Leave() : head + kBody;
  }

  JL_DEVICE const Word* Leave() {
    const Word* after = end_;
    if (!is_outside()) Resume(*--waiting_);
    return after;
  }

 private:
  enum { kSteps, kCountsDown, kLength, kBody };  // The words of a loop.

  JL_DEVICE void Resume(LoopState loop) {
    innermost_ = loop;
    const Word* head = words_ + loop.head;
    end_ = is_outside() ? words_ + code_end_ : head + kBody + head[kLength];
    const bool counts_down = !is_outside() && head[kSteps] > 0 && head[kCountsDown];
    step_ = counts_down ? head[kSteps] - 1 - loop.pass : loop.pass;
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
  using regions::Opcode;
  Loops loops(team, arguments, slot);
  const auto holds_for_any = [&](Word cell) { return team.Any(cells.Get(cell) != 0); };
  const Word* words = arguments.words + arguments.code;
  while (true) {
    if (words == loops.end_of_body()) {
      if (loops.is_outside()) return;
      words = loops.StartNextPass();
      continue;
    }
    team.Sync();
    switch (const auto opcode = static_cast<Opcode>(*words++)) {
      case Opcode::kMap:
      case Opcode::kStridedMap:
        words = Map(team, words, cells, opcode == Opcode::kStridedMap);
        break;
      case Opcode::kSum:
      case Opcode::kSumOfProducts:
        words = Sum(team, words, cells, opcode == Opcode::kSum ? 1 : 2);
        break;
      case Opcode::kProduct:
        words = MultiplyMatrices(team, words, cells);
        break;
      case Opcode::kKernel:
        words = CallOp(RegionOps(), team, words, cells, arguments.kernels[words[0]],
                       slot + arguments.ops_offset);
        break;
      case Opcode::kLoad:
        words = Load(team, words, cells, example.BufferWith(words[0]), loops.step());
        break;
      case Opcode::kStore:
        words = Store(team, words, cells, example.BufferWith(words[0]), loops.step());
        break;
      case Opcode::kGather:
        words = Gather(team, words, cells);
        break;
      case Opcode::kFetch:
        words = Fetch(team, words, cells, example.BufferWith(words[0]));
        break;
      case Opcode::kScatter:
        words = Scatter(team, words, cells);
        break;
      case Opcode::kTake:
        words = Take(team, words, cells, loops.step());
        break;
      case Opcode::kPut:
        words = Put(team, words, cells, loops.step());
        break;
      case Opcode::kMarkFirst:
        if (team.rank() == 0) cells.Write(words[0], example.is_first() ? -1 : 0);
        ++words;
        break;
      case Opcode::kLoop:
        words = loops.Enter(words);
        break;
      case Opcode::kBreakUnless:
        words = holds_for_any(words[0]) ? words + 1 : loops.Leave();
        break;
      case Opcode::kIf:
        words += holds_for_any(words[0]) ? 2 : 2 + words[1];
        break;
      case Opcode::kOnBuffers:  // The handler refuses it.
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
    const Word* halves = arguments.words + arguments.constants + 2 * i;
    const uint64_t low = static_cast<uint32_t>(halves[0]), high = static_cast<uint32_t>(halves[1]);
    cells.Set(i * kCellStep, static_cast<Bits>(high << 32 | low));
  });
  group.ForEachShare(arguments.batch, [&](int64_t first) {
    Interpret(team, arguments, Example(arguments, first + group.place), cells, slot);
  });
}

}  // namespace jax_linalg::gpu
