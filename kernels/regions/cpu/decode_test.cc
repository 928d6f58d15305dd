// Whatever list of words the decoder is given, it refuses it, or else the interpreter runs it
// within its memory. The sanitised build of this test is what notices a stray access.

#include <algorithm>
#include <array>
#include <bit>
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
using namespace format;

constexpr int kBatch = 3 * 7, kRow = 4, kBins = 3;

void Append(Words& words, Word word) { words.push_back(word); }
template <class Record>
  requires requires { Record::kFields; }
void Append(Words& words, const Record& record) {
  if constexpr (requires { Record::kOpcode; }) words.push_back(Record::kOpcode);
  const auto fields = std::bit_cast<std::array<Word, kWordsIn<Record>>>(record);
  words.insert(words.end(), fields.begin(), fields.end());
}
void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}
template <class... Parts>
Words Join(const Parts&... parts) {
  Words words;
  (Append(words, parts), ...);
  return words;
}
Word Length(const Words& words) { return static_cast<Word>(words.size()); }
Words Counted(const Words& words) { return Join(Length(words), words); }
Words Name(const std::string& name) { return Counted(Words(name.begin(), name.end())); }
Word Cell(int index) { return index * kCellStep; }
Words FourCells(int first) {
  return {Cell(first), Cell(first + 1), Cell(first + 2), Cell(first + 3)};
}

// It has every instruction. For the 2 × 2 matrix A of each example, it stores 4 A Aᵀ as it is, and
// summed over the batch; whether it is the first example; and the sum of A₁₁ along the second axis.
Words SampleProgram(bool is_wide) {
  const Word type = is_wide, bytes = is_wide ? 8 : 4;
  const Word add = OperationNamed("add") * kTypeCount + type;
  const Words header = Join(Header{kFormatVersion, is_wide, 40, 100, 16}, Counted({3, 7}), 1, 5);
  const Words matrices = Join(Buffer{bytes, kBatch * kRow, 0}, 7 * kRow, kRow);
  const Words buffers = Join(matrices, matrices, Buffer{bytes, 2 * kRow, 1}, 0, 0,  //
                             Buffer{1, kBatch, 0}, 7, 1, Buffer{bytes, 4 * kBins, 2}, 0, 0);
  const Words square = {1, type, 2, 2, 2};
  const Words kernels = Join(1, Name("cholesky"), 0, square, square);
  const Words constants = Join(2, Constant{0, 0}, Constant{-1, -1});  // Zero and truth.
  const Words step = Join(Take{2, Cell(14)}, Walk{Cell(10), Cell(2)}, Walk{Cell(11), Cell(2)},
                          StridedMap{add, 2, Cell(16)}, Walk{Cell(14), Cell(1)},
                          Walk{Cell(14), Cell(1)}, Put{2, Cell(18)}, Cell(16), Cell(17));
  const Words last_entry = Join(StepIndex{Cell(31)}, AtStep{Cell(31), 3},  //
                                Load{0, 1, Cell(32), 1}, Run{0, 1});
  const Words leave = Join(BreakUnless{Cell(0)});
  const Words store = Join(Store{1, 0, 1}, Run{0, kRow}, FourCells(18));
  const Words code =
      Join(Load{0, 0, Cell(2), 1}, Run{0, kRow},                                             //
           Product{type, 1, 2, 2, 2, Cell(6), 2, 1, 1, 2}, Factors{Cell(2), Cell(2)},        //
           Sum{type, 4, 2, Cell(10)}, Cell(6), Cell(6), Cell(7), Cell(7), Cell(8), Cell(8),  //
           Cell(9), Cell(9),                                                                 //
           Loop{2, 1, Length(step)}, step,                                                   //
           Loop{-1, 0, Length(leave)}, leave,                                                //
           Kernel{0}, FourCells(6), Cell(22),                                                //
           Gather{type, Cell(18), 4, 1, 0, 1, Cell(26)}, Position{3, Cell(0)},               //
           Fetch{0, 1, 1, Cell(27)}, Position{0, Cell(0)},                                   //
           Scatter{type, Cell(18), 4, 1, 0, 1, 0}, Update{3, Cell(0), Cell(26)},             //
           SumOfProducts{type, 1, 1, Cell(30)}, Cell(2), Cell(3),                            //
           Map{add, 1, Cell(28)}, Cell(27), Cell(22),                                        //
           If{Cell(1), Length(store)}, store,                                                //
           Store{2, 0, 1}, Run{0, kRow}, FourCells(18),                                      //
           MarkFirst{Cell(29)}, Store{3, 0, 1}, Run{0, 1}, Cell(29),                         //
           Loop{4, 0, Length(last_entry)}, last_entry,                                       //
           ExampleIndex{0, Cell(33)}, Deposit{4, 1, 1, 1}, Update{0, Cell(33), Cell(32)});
  return Join(header, buffers, kernels, constants, code);
}

Words ProgramOnBuffers(const std::string& kernel, Word batch) {
  const Words matrices = Join(Buffer{4, batch * kRow, 0}, kRow), square = {1, 0, 2, 2, 2};
  return Join(Header{kFormatVersion, 0, 0, 100, 0}, Counted({batch}), 1, 2, matrices, matrices, 1,
              Name(kernel), 0, square, square, 0, OnBuffers{0});
}

using Memory = std::vector<std::vector<char>>;

// Each buffer, and the scratch, is an allocation of exactly its size.
void Execute(const BoundProgram& decoded, Memory& memory) {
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
  const BoundProgram decoded(SampleProgram(sizeof(T) == 8), {}, isa);
  Memory memory = Allocate(decoded);
  const auto numbers = [&](int buffer) { return reinterpret_cast<T*>(memory[buffer].data()); };
  for (int i = 0; i < kBatch * kRow; ++i) numbers(0)[i] = i % 11 - 5;
  Execute(decoded, memory);
  T sums[kRow] = {}, binned[kBins] = {};
  for (int example = 0; example < kBatch; ++example) {
    const T* a = numbers(0) + example * kRow;
    for (int entry = 0; entry < kRow; ++entry) {
      const T *row = a + entry / 2 * 2, *column = a + entry % 2 * 2;
      const T expected = 4 * (row[0] * column[0] + row[1] * column[1]);
      assert(numbers(1)[example * kRow + entry] == expected);
      sums[entry] += expected;
    }
    assert(memory[3][example] == (example == 0));
    binned[example / 7] += a[3];
  }
  for (int i = 0; i < kRow; ++i) assert(numbers(2)[i] + numbers(2)[kRow + i] == sums[i]);
  for (int bin = 0; bin < kBins; ++bin) {
    T total = 0;
    for (int part = 0; part < 4; ++part) total += numbers(4)[part * kBins + bin];
    assert(total == binned[bin]);
  }
}

bool IsRefused(const Words& words) {
  try {
    BoundProgram(words, {}, cpu::Isa::kBaseline);
  } catch (const MalformedProgram&) {
    return true;
  }
  return false;
}

void TestUnknownProgramsAreRefused() {
  Words newer = SampleProgram(false);
  ++newer[0];
  assert(IsRefused({}) && IsRefused(newer));
  assert(IsRefused(Join(SampleProgram(false), StepIndex::kOpcode + 1)));
  assert(IsRefused(Join(SampleProgram(false), OnBuffers{0})));
  Words nested;
  for (int depth = 0; depth < 1000; ++depth) nested = Join(If{Cell(1), Length(nested)}, nested);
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
      words.insert(place, random() % 24);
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
      *place = random() % 24;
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
  const Words endless = Join(Loop::kOpcode, -1, 0);
  for (int i = 0; i < 2; ++i) std::ranges::search(samples[i], endless)[1] = 3;

  std::mt19937 random(static_cast<int>(isa));
  int ran = 0, refused = 0;
  for (int trial = 0; trial < 60'000; ++trial) {
    Words words = samples[trial % samples.size()];
    for (int left = 1 + random() % 3; left > 0; --left) Damage(words, random);
    try {
      const BoundProgram decoded(words, {}, isa);
      if (!IsQuick(decoded)) continue;
      Memory memory = Allocate(decoded);
      Execute(decoded, memory);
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
