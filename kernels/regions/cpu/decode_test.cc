// Whatever list of words the decoder is given, it refuses it, or else the interpreter runs it
// within its memory. The sanitised build of this test is what notices a stray access.

#include <algorithm>
#include <cassert>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>

#include "kernels/regions/cpu/binding.h"

namespace jax_linalg::regions {
namespace {

using Words = std::vector<Word>;
using enum Opcode;

constexpr int kBatch = 3 * 7, kRow = 4;

void Append(Words& words, Word word) { words.push_back(word); }
void Append(Words& words, Opcode opcode) { words.push_back(static_cast<Word>(opcode)); }
void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}
template <class... Parts>
Words Join(const Parts&... parts) {
  Words words;
  (Append(words, parts), ...);
  return words;
}
Words Counted(const Words& words) { return Join(static_cast<Word>(words.size()), words); }
Words Name(const std::string& name) { return Counted(Words(name.begin(), name.end())); }
Word Cell(int index) { return index * kCellStep; }
Words FourCells(int first) {
  return {Cell(first), Cell(first + 1), Cell(first + 2), Cell(first + 3)};
}

// It has every instruction. For the 2 × 2 matrix A of each example, it stores 4 A Aᵀ as it is,
// and summed over the batch; and whether it is the first example.
Words SampleProgram(bool is_wide) {
  const Word type = is_wide, bytes = is_wide ? 8 : 4;
  const Word add = OperationNamed("add") * kTypeCount + type;
  const Words header = Join(kFormatVersion, is_wide, 40, 100, 16, Counted({3, 7}), 1, 4);
  const Words matrices = {bytes, kBatch * kRow, 0, 7 * kRow, kRow};
  const Words buffers =
      Join(matrices, matrices, Words{bytes, 2 * kRow, 1, 0, 0}, Words{1, kBatch, 0, 7, 1});
  const Words square = {1, type, 2, 2, 2};
  const Words kernels = Join(1, Name("cholesky"), 0, square, square);
  const Words constants = {2, 0, 0, -1, -1};  // Zero and truth.
  const Words step = Join(kTake, 2, Cell(14), Cell(10), Cell(2), Cell(11), Cell(2),  //
                          kStridedMap, add, 2, Cell(16), Cell(14), Cell(1), Cell(14), Cell(1), kPut,
                          2, Cell(18), Cell(16), Cell(17));
  const Words code = Join(kLoad, 0, 0, Cell(2), 1, 0, kRow,                                   //
                          kProduct, type, 1, 2, 2, 2, Cell(6), 2, 1, 1, 2, Cell(2), Cell(2),  //
                          kSum, type, 4, 2, Cell(10), Cell(6), Cell(6), Cell(7), Cell(7), Cell(8),
                          Cell(8), Cell(9), Cell(9), kLoop, 2, 1, Counted(step),          //
                          kLoop, -1, 0, Counted(Join(kBreakUnless, Cell(0))),             //
                          kKernel, 0, FourCells(6), Cell(22),                             //
                          kGather, type, Cell(18), 4, 1, 0, 1, Cell(26), 3, Cell(0),      //
                          kFetch, 0, 1, 1, Cell(27), 0, Cell(0),                          //
                          kScatter, type, Cell(18), 4, 1, 0, 1, 0, 3, Cell(0), Cell(26),  //
                          kSumOfProducts, type, 1, 1, Cell(30), Cell(2), Cell(3), kMap, add, 1,
                          Cell(28), Cell(27), Cell(22), kMarkFirst, Cell(29),                    //
                          kIf, Cell(1), Counted(Join(kStore, 1, 0, 1, 0, kRow, FourCells(18))),  //
                          kStore, 2, 0, 1, 0, kRow, FourCells(18), kStore, 3, 0, 1, 0, 1, Cell(29));
  return Join(header, buffers, kernels, constants, code);
}

Words ProgramOnBuffers(const std::string& kernel, Word batch) {
  const Words matrices = {4, batch * kRow, 0, kRow}, square = {1, 0, 2, 2, 2};
  return Join(kFormatVersion, 0, 0, 100, 0, Counted({batch}), 1, 2, matrices, matrices, 1,
              Name(kernel), 0, square, square, 0, kOnBuffers, 0);
}

using Memory = std::vector<std::vector<char>>;

// Each buffer, and the scratch, is an allocation of exactly its size.
void Run(const BoundProgram& decoded, Memory& memory) {
  std::vector<void*> addresses;
  for (std::vector<char>& buffer : memory) addresses.push_back(buffer.data());
  const Invocation invocation = {&decoded.program, addresses.data()};
  Call call = {};
  call.inputs[0] = &invocation;
  void* scratch = nullptr;
  assert(posix_memalign(&scratch, 64, decoded.plan.scratch_bytes) == 0);
  std::memset(scratch, 0xab, decoded.plan.scratch_bytes);
  decoded.interpreter->run(call, 0, decoded.program.batch, scratch);
  std::free(scratch);
}

Memory Allocate(const BoundProgram& decoded) {
  Memory memory;
  for (const BufferType& type : decoded.buffers)
    memory.emplace_back(static_cast<size_t>(type.size) * type.number_bytes, 1);
  return memory;
}

template <class T>
void TestSampleIsRight(cpu::Isa isa) {
  const BoundProgram decoded(SampleProgram(sizeof(T) == 8), isa);
  Memory memory = Allocate(decoded);
  const auto numbers = [&](int buffer) { return reinterpret_cast<T*>(memory[buffer].data()); };
  for (int i = 0; i < kBatch * kRow; ++i) numbers(0)[i] = i % 11 - 5;
  Run(decoded, memory);
  T sums[kRow] = {};
  for (int example = 0; example < kBatch; ++example) {
    const T* a = numbers(0) + example * kRow;
    for (int entry = 0; entry < kRow; ++entry) {
      const T *row = a + entry / 2 * 2, *column = a + entry % 2 * 2;
      const T expected = 4 * (row[0] * column[0] + row[1] * column[1]);
      assert(numbers(1)[example * kRow + entry] == expected);
      sums[entry] += expected;
    }
    assert(memory[3][example] == (example == 0));
  }
  for (int i = 0; i < kRow; ++i) assert(numbers(2)[i] + numbers(2)[kRow + i] == sums[i]);
}

bool IsRefused(const Words& words) {
  try {
    BoundProgram(words, cpu::Isa::kBaseline);
  } catch (const MalformedProgram&) {
    return true;
  }
  return false;
}

void TestUnknownProgramsAreRefused() {
  Words newer = SampleProgram(false);
  ++newer[0];
  assert(IsRefused({}) && IsRefused(newer));
  assert(IsRefused(Join(SampleProgram(false), static_cast<Word>(std::size(kOpcodeNames)))));
  assert(IsRefused(Join(SampleProgram(false), kOnBuffers, 0)));
  Words nested;
  for (int depth = 0; depth < 1000; ++depth) nested = Join(kIf, Cell(1), Counted(nested));
  assert(IsRefused(Join(SampleProgram(false), nested)));
}

void Damage(Words& words, std::mt19937& random) {
  constexpr Word kExtremes[] = {0, 1, -1, 2, 16, -16, 640, kMostCells, INT_MAX, INT_MIN};
  const auto place = words.begin() + random() % words.size();
  switch (random() % 8) {
    case 0:
      words.erase(place);
      break;
    case 1:
      words.insert(place, random() % 20);
      break;
    case 2:
      *place = kExtremes[random() % std::size(kExtremes)];
      break;
    case 3:
      *place = random() % kFunctionCount;
      break;
    case 4:
    case 5:
      *place = Cell(random() % 44);
      break;
    default:
      *place = random() % 20;
  }
}

bool IsQuick(const BoundProgram& decoded) {
  double bytes = static_cast<double>(decoded.plan.scratch_bytes);
  for (const BufferType& type : decoded.buffers) bytes += 1.0 * type.size * type.number_bytes;
  return bytes < 1e6 && decoded.most_steps * decoded.program.batch < 1e4;
}

void TestDamagedProgramsAreHarmless(cpu::Isa isa) {
  // A loop without a count might never end, so the samples get one.
  std::vector<Words> samples = {SampleProgram(false), SampleProgram(true),
                                ProgramOnBuffers("cholesky", kBatch),
                                ProgramOnBuffers("symmetrised_cholesky", 1)};
  const Words endless = Join(kLoop, -1, 0);
  for (int i = 0; i < 2; ++i) std::ranges::search(samples[i], endless)[1] = 3;

  std::mt19937 random(static_cast<int>(isa));
  int ran = 0, refused = 0;
  for (int trial = 0; trial < 60'000; ++trial) {
    Words words = samples[trial % samples.size()];
    for (int left = 1 + random() % 3; left > 0; --left) Damage(words, random);
    try {
      const BoundProgram decoded(words, isa);
      if (!IsQuick(decoded)) continue;
      Memory memory = Allocate(decoded);
      Run(decoded, memory);
      ++ran;
    } catch (const MalformedProgram&) {
      ++refused;
    }
  }
  std::printf("%s: %d damaged programs ran, and %d were refused\n", cpu::Name(isa).data(), ran,
              refused);
  assert(ran > 1000 && refused > 1000);
}

}  // namespace
}  // namespace jax_linalg::regions

int main() {
  using namespace jax_linalg;
  regions::TestUnknownProgramsAreRefused();
  for (int level = 0; level <= static_cast<int>(cpu::SupportedIsa()); ++level) {
    const auto isa = static_cast<cpu::Isa>(level);
    regions::TestSampleIsRight<float>(isa);
    regions::TestSampleIsRight<double>(isa);
    regions::TestDamagedProgramsAreHarmless(isa);
  }
}
