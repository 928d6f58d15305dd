#include "kernels/emulator/block.h"

#include <bit>
#include <random>
#include <vector>

#include "kernels/emulator/device.h"
#include "kernels/emulator/fiber.h"

namespace jax_linalg::gpu {
namespace {

enum class Purpose { kBarrier, kVote, kShuffle };

// Threads that wait for each other: a whole block, or lanes of one warp.
struct Meeting {
  Purpose purpose;
  uint64_t lanes = 0;
  int arrived = 0;
};

class Block;
thread_local Block* running;

class Block {
 public:
  Block(const Launch& launch, int index)
      : launch(launch),
        index(index),
        warp(ThisRuntime().widest_warp),
        shared(launch.shared_bytes, '\xff') {}

  const char* Run() {
    running = this;
    for (int i = 0; i < launch.block_threads; ++i) {
      fibers_[i].Start([] { running->RunThread(); });
      ready_[ready_count_++] = i;
    }
    host_.SwitchTo(PickNext());
    if (!problem_ && finished_ < launch.block_threads)
      problem_ = "divergent barrier: some threads never reach it";
    return problem_;
  }

  void MeetBlock() {
    if (++block_meeting_.arrived == launch.block_threads) {
      block_meeting_ = {};
      for (int i = 0; i < launch.block_threads; ++i) ready_[ready_count_++] = i;
    }
    Yield();
  }

  // Hands in a word and waits for the other lanes. Returns this thread's answer.
  int MeetLanes(Purpose purpose, uint64_t lanes, int word = 0, int distance = 0) {
    const int self = thread, lane = self & (warp - 1), base = self - lane;
    if (!(lanes >> lane & 1) || !(lanes >> (lane ^ distance) & 1) ||
        std::countl_zero(lanes) < 64 - warp) {
      Fail("a mask leaves out a lane that takes part, or exceeds the warp");
    }
    Meeting& meeting =
        lane_meetings_[base + std::countr_zero(lanes)][std::bit_width(std::popcount(lanes) - 1u)];
    if (meeting.arrived == 0) meeting = {purpose, lanes};
    if (meeting.purpose != purpose || meeting.lanes != lanes)
      Fail("divergent barrier: lanes wait for different things");
    words_[self] = word, sources_[self] = self ^ distance;
    if (++meeting.arrived == std::popcount(lanes)) {
      meeting = {};
      Release(purpose, lanes, base);
    }
    Yield();
    return answers_[self];
  }

  const Launch& launch;
  const int index, warp;
  std::vector<char> shared;
  int thread = 0;

 private:
  void RunThread() {
    reinterpret_cast<void (*)(Arguments)>(const_cast<void*>(launch.entry))(launch.arguments);
    ++finished_;
    Yield();
  }

  void Release(Purpose purpose, uint64_t lanes, int base) {
    const int first = ready_count_;
    int any = 0;
    for (; lanes != 0; lanes &= lanes - 1)
      any |= words_[ready_[ready_count_++] = base + std::countr_zero(lanes)];
    for (int i = first; i < ready_count_ && purpose != Purpose::kBarrier; ++i) {
      answers_[ready_[i]] = purpose == Purpose::kVote ? any : words_[sources_[ready_[i]]];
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
  std::linear_congruential_engine<uint32_t, 1664525, 1013904223, 0> random_{
      static_cast<uint32_t>(index + launch.arguments.call.batch)};
  Meeting block_meeting_ = {};
  Meeting lane_meetings_[kMostBlockThreads][7] = {};  // By lowest thread, and log₂ of their size.
  int words_[kMostBlockThreads], sources_[kMostBlockThreads], answers_[kMostBlockThreads] = {};
  int ready_[kMostBlockThreads], ready_count_ = 0, finished_ = 0;
  const char* problem_ = nullptr;
};

}  // namespace

const char* RunBlock(const Launch& launch, int index) { return Block(launch, index).Run(); }

int WarpWidth() { return running->warp; }
int ThreadIndex() { return running->thread; }
int BlockThreads() { return running->launch.block_threads; }
int BlockIndex() { return running->index; }
int GridBlocks() { return running->launch.blocks; }
char* SharedMemory() { return running->shared.data(); }

void SyncBlock() { running->MeetBlock(); }
void SyncLanes(uint64_t lanes) { running->MeetLanes(Purpose::kBarrier, lanes); }
bool AnyLane(uint64_t lanes, bool holds) {
  return running->MeetLanes(Purpose::kVote, lanes, holds);
}
int ShuffleXor(uint64_t lanes, int word, int distance) {
  return running->MeetLanes(Purpose::kShuffle, lanes, word, distance);
}

}  // namespace jax_linalg::gpu
