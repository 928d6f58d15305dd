#include "kernels/regions/decode.h"

#include <algorithm>
#include <climits>
#include <map>
#include <string>

#include "kernels/ffi/decode.h"
#include "kernels/regions/check_code.h"

namespace jax_linalg::regions {
namespace {

constexpr int kHighestRank = 3;
constexpr int64_t kLargestBatch = int64_t{1} << 40;

// Reads a kernel's operands or results, and sets how many cells each takes.
std::vector<ArrayType> ReadArrays(Reader& reader, int* cells) {
  using enum ffi::DataType;
  constexpr ffi::DataType kTypes[] = {F32, F64, C64, C128, S32};
  std::vector<ArrayType> arrays(reader.Count(kMaxBuffers));
  for (ArrayType& array : arrays) {
    array.type = kTypes[reader.Count(std::size(kTypes) - 1)];
    int64_t size = array.type == C64 || array.type == C128 ? 2 : 1;
    array.shape.resize(reader.Count(kHighestRank));
    for (int64_t& length : array.shape) size *= length = reader.Count();
    Require(size <= kMostInInstruction, "a kernel's array is too large");
    *cells++ = static_cast<int>(size);
  }
  return arrays;
}

int PlaceOfOp(const std::string& name, std::span<const Signature* const> ops) {
  const auto found = std::ranges::find(ops, name, &Signature::name);
  if (found == ops.end()) throw MalformedProgram("there is no kernel called " + name);
  return static_cast<int>(found - ops.begin());
}

KernelCall ReadKernel(Reader& reader, std::span<const Signature* const> ops) {
  KernelCall kernel = {};
  kernel.op = PlaceOfOp(reader.Name(), ops);
  const Signature& signature = *ops[kernel.op];
  std::map<std::string, bool> flags;
  for (int left = reader.Count(kMaxFlags); left > 0; --left) {
    const std::string name = reader.Name();
    flags[name] = reader.Flag();
  }
  const std::vector<ArrayType> operands = ReadArrays(reader, kernel.operand_cells);
  const std::vector<ArrayType> results = ReadArrays(reader, kernel.result_cells);
  Call& call = kernel.call;
  if (const ffi::Error error = DecodeTypes(signature, operands, results, flags, call);
      error.failure()) {
    throw MalformedProgram(error.message());
  }
  Require(call.batch == 1 && call.size('z') < 0, "a kernel must be given one problem");
  kernel.operand_count = static_cast<int>(operands.size());
  for (int i = 0; i < kernel.operand_count; ++i)
    Require(kernel.operand_cells[i] > 0, "a kernel's operand is empty");
  for (int place = 0; place < kMaxBuffers; ++place) {
    const BufferSpec& spec = signature.outputs[place];
    if (spec.axes != nullptr && (spec.only_if < 0 || call.flags[spec.only_if]))
      kernel.result_places[kernel.result_count++] = place;
  }
  return kernel;
}

BufferType ReadBuffer(Reader& reader, const Outline& outline, bool is_result) {
  const auto [bytes, size, sums] = reader.Next<format::Buffer>();
  Require(bytes == 1 || bytes == 4 || (bytes == 8 && outline.is_wide), "a buffer has no type");
  BufferType buffer = {};
  buffer.number_bytes = bytes;
  buffer.size = buffer.row_size = buffer.reachable = Within(size, 0, INT_MAX);
  buffer.sums = static_cast<Sums>(Within(sums, 0, static_cast<Word>(Sums::kWithErrors)));
  const bool holds_sums = buffer.sums != Sums::kNone;
  for (int axis = 0; axis < outline.axis_count; ++axis)
    buffer.strides[axis] = reader.Count(holds_sums ? 0 : INT_MAX);
  if (holds_sums) {
    Require(is_result && bytes > 1 && outline.group_size > 0, "a buffer cannot hold sums");
    const int64_t groups = (outline.batch + outline.group_size - 1) / outline.group_size;
    buffer.row_size = static_cast<Word>(buffer.size / groups);
    buffer.reachable = buffer.row_size / (buffer.sums == Sums::kWithErrors ? 2 : 1);
  }
  return buffer;
}

void CheckOwnsBuffers(const KernelCall& kernel, const DecodedProgram& decoded) {
  const int operands = kernel.operand_count;
  Require(decoded.operand_count == operands &&
              std::ssize(decoded.buffers) == operands + kernel.result_count,
          "the buffers are not the kernel's");
  const bool is_double = kernel.call.dtype == Dtype::kF64 || kernel.call.dtype == Dtype::kC128;
  for (int i = 0; const BufferType& buffer : decoded.buffers) {
    const int64_t size = i < operands ? kernel.operand_cells[i] : kernel.result_cells[i - operands];
    Require(
        buffer.size == size * decoded.outline.batch && buffer.number_bytes == (is_double ? 8 : 4),
        "the buffers are not the kernel's");
    ++i;
  }
}

}  // namespace

DecodedProgram::DecodedProgram(std::span<const Word> given, std::span<const Signature* const> ops)
    : words(given.begin(), given.end()) {
  Reader reader(words.data(), words.data() + words.size());
  if (const Word version = Reader(reader).Any(); version < 1 || version > kFormatVersion) {
    throw MalformedProgram("this jax-linalg cannot run a program of version " +
                           std::to_string(version));
  }
  const auto header = reader.Next<format::Header>();
  outline.is_wide = Within(header.is_wide, 0, 1);
  outline.cell_count = Within(header.cell_count, 0, kMostCells);
  pack_cycles = Within(header.pack_cycles, 0, INT_MAX);
  outline.group_size = Within(header.group_size, 0, INT_MAX);

  outline.axis_count = reader.Count(kMostBatchAxes);
  outline.batch = 1;
  for (int axis = 0; axis < outline.axis_count; ++axis) {
    outline.axis_sizes[axis] = reader.Within(1, kLargestBatch / outline.batch);
    outline.batch *= outline.axis_sizes[axis];
  }

  operand_count = reader.Count();
  outline.buffer_count = reader.Within(operand_count, INT_MAX);
  buffer_words = reader.position();
  for (int i = 0; i < outline.buffer_count; ++i)
    buffers.push_back(ReadBuffer(reader, outline, i >= operand_count));
  for (int left = reader.Count(); left > 0; --left) kernels.push_back(ReadKernel(reader, ops));

  outline.constant_count = reader.Count(outline.cell_count);
  outline.constants = reader.Take(kWordsIn<format::Constant> * outline.constant_count).position();
  outline.code = reader.position();
  outline.code_end = words.data() + words.size();
  if (!reader.done() && *outline.code == format::OnBuffers::kOpcode) {
    reader.Any();
    only_kernel = Within(reader.Next<format::OnBuffers>().kernel, 0, std::ssize(kernels) - 1);
    CheckOwnsBuffers(kernels[*only_kernel], *this);
    Require(reader.done(), "a kernel on buffers must be the whole program");
    return;
  }
  CheckCode(reader, *this);
}

}  // namespace jax_linalg::regions
