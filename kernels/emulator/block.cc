#include "kernels/emulator/block.h"

#include <random>
#include <vector>

#include "kernels/emulator/device.h"
#include "kernels/emulator/fiber.h"
#include "kernels/emulator/model.h"

namespace jax_linalg::gpu {
namespace {

enum class Purpose { kBarrier, kVote, kShuffle };

// Threads that wait for each other: a whole block, or a warp.
struct Meeting {
  Purpose purpose;
  int arrived = 0;
};

class Block;
thread_local Block* running;
thread_local uint32_t blocks_run;  // Gives each block another order of turns.

class Block {
 public:
  Block(const Grid& grid, AnyArgument argument, int index)
      : grid(grid),
        argument(argument),
        index(index),
        warp(ActiveModel().warp),
        shared(grid.shared_bytes, '\xff') {}

  const char* Run() {
    running = this;
    for (int i = 0; i < grid.block_threads; ++i) {
      fibers_[i].Start([] { running->RunThread(); });
      ready_[ready_count_++] = i;
    }
    host_.SwitchTo(PickNext());
    if (!problem_ && finished_ < grid.block_threads)
      problem_ = "divergent barrier: some threads never reach it";
    return problem_;
  }

  void MeetBlock() {
    if (++block_meeting_.arrived == grid.block_threads) {
      block_meeting_ = {};
      for (int i = 0; i < grid.block_threads; ++i) ready_[ready_count_++] = i;
    }
    Yield();
  }

  // Hands in a word and waits for the rest of the warp. Returns this thread's answer.
  uint64_t MeetWarp(Purpose purpose, int word = 0, int source_lane = 0) {
    const int self = thread, first = self & -warp;
    Meeting& meeting = warp_meetings_[first];
    if (meeting.arrived == 0) meeting.purpose = purpose;
    if (meeting.purpose != purpose) Fail("divergent barrier: lanes wait for different things");
    if (source_lane < 0 || source_lane >= warp) Fail("a shuffle leaves the warp");
    words_[self] = word;
    sources_[self] = first + source_lane;
    if (++meeting.arrived == warp) {
      meeting = {};
      Release(purpose, first);
    }
    Yield();
    return answers_[self];
  }

  const Grid& grid;
  const AnyArgument argument;
  const int index, warp;
  std::vector<char> shared;
  int thread = 0;

 private:
  void RunThread() {
    argument.call(grid.entry, argument.address);
    ++finished_;
    Yield();
  }

  void Release(Purpose purpose, int first) {
    uint64_t ballot = 0;
    for (int lane = 0; lane < warp && purpose == Purpose::kVote; ++lane)
      ballot |= uint64_t{words_[first + lane] != 0} << lane;
    for (int i = first; i < first + warp; ++i) {
      ready_[ready_count_++] = i;
      if (purpose != Purpose::kBarrier)
        answers_[i] = purpose == Purpose::kVote ? ballot : words_[sources_[i]];
    }
  }

  Fiber& PickNext() {
    if (ready_count_ == 0) return host_;
    int& chosen = ready_[uint64_t{random_()} * ready_count_ >> 32];
    thread = chosen;
    chosen = ready_[--ready_count_];
    return fibers_[thread];
  }

  void Yield() {
    Fiber &self = fibers_[thread], &next = PickNext();
    if (&next != &self) self.SwitchTo(next);
  }

  void Fail(const char* problem) {
    problem_ = problem;
    fibers_[thread].SwitchTo(host_);
  }

  static Fiber* Fibers() {
    static thread_local std::vector<Fiber> fibers(kMostBlockThreads);
    return fibers.data();
  }

  Fiber* const fibers_ = Fibers();
  Fiber host_;
  std::linear_congruential_engine<uint32_t, 1664525, 1013904223, 0> random_{++blocks_run};
  Meeting block_meeting_ = {};
  Meeting warp_meetings_[kMostBlockThreads] = {};  // By their first thread.
  int words_[kMostBlockThreads], sources_[kMostBlockThreads];
  uint64_t answers_[kMostBlockThreads] = {};
  int ready_[kMostBlockThreads], ready_count_ = 0, finished_ = 0;
  const char* problem_ = nullptr;
};

}  // namespace

const char* RunBlock(const Grid& grid, AnyArgument argument, int index) {
  return Block(grid, argument, index).Run();
}

int WarpWidth() { return running->warp; }
int ThreadIndex() { return running->thread; }
int BlockThreads() { return running->grid.block_threads; }
int BlockIndex() { return running->index; }
int GridBlocks() { return running->grid.blocks; }
char* SharedMemory() { return running->shared.data(); }

void SyncBlock() { running->MeetBlock(); }
void SyncWarp() { running->MeetWarp(Purpose::kBarrier); }
uint64_t Ballot(bool holds) { return running->MeetWarp(Purpose::kVote, holds); }
int Shuffle(int word, int lane) {
  return static_cast<int>(running->MeetWarp(Purpose::kShuffle, word, lane));
}
int ShuffleXor(int word, int distance) {
  return Shuffle(word, ThreadIndex() % WarpWidth() ^ distance);
}

}  // namespace jax_linalg::gpu
