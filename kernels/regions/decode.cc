#include "kernels/regions/decode.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <string>

#include "kernels/ffi/decode.h"

namespace jax_linalg::regions {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int kLongestName = 64, kHighestRank = 3;
constexpr int64_t kLargestBatch = int64_t{1} << 40;

class Reader {
 public:
  Reader(const Word* begin, const Word* end) : next_(begin), end_(end) {}

  bool done() const { return next_ == end_; }
  const Word* position() const { return next_; }

  Word Any() {
    Require(!done(), "the program ends too early");
    return *next_++;
  }
  Word Within(int64_t least, int64_t most) {
    const Word word = Any();
    Require(least <= word && word <= most, "a number is out of range");
    return word;
  }
  Word Count(int64_t most = kMostCells) { return Within(0, most); }
  bool Flag() { return Within(0, 1); }

  std::string Name() {
    std::string name(Count(kLongestName), ' ');
    for (char& character : name) character = static_cast<char>(Within(1, 127));
    return name;
  }

  // The next words, as a reader of their own.
  Reader Take(int64_t count) {
    Require(count <= end_ - next_, "the program ends too early");
    next_ += count;
    return {next_ - count, next_};
  }

 private:
  const Word *next_, *end_;
};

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
    Require(size <= kMostCells, "a kernel's array is too large");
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
  BufferType buffer = {};
  buffer.number_bytes = reader.Any();
  const int bytes = buffer.number_bytes;
  Require(bytes == 1 || bytes == 4 || (bytes == 8 && outline.is_wide), "a buffer has no type");
  buffer.size = buffer.row_size = reader.Count(INT_MAX);
  buffer.holds_sums = reader.Flag();
  for (int axis = 0; axis < outline.axis_count; ++axis)
    buffer.strides[axis] = reader.Count(buffer.holds_sums ? 0 : INT_MAX);
  if (buffer.holds_sums) {
    Require(is_result && bytes > 1 && outline.group_size > 0, "a buffer cannot hold sums");
    const int64_t groups = (outline.batch + outline.group_size - 1) / outline.group_size;
    buffer.row_size = static_cast<Word>(buffer.size / groups);
  }
  return buffer;
}

// Checks that instructions keep within the cells and the buffers.
class CodeChecker {
 public:
  explicit CodeChecker(DecodedProgram& decoded) : decoded_(decoded), outline_(decoded.outline) {}

  // `last_step` is the largest of the enclosing loop, and `passes` how often the code may run.
  void Check(Reader code, int64_t last_step, double passes, int depth) {
    Require(depth < kDeepestNesting, "loops are nested too deeply");
    decoded_.nesting = std::max(decoded_.nesting, depth);
    decoded_.most_steps = std::max(decoded_.most_steps, passes);
    while (!code.done()) {
      switch (const auto opcode = static_cast<Opcode>(code.Any())) {
        case Opcode::kLoop: {
          const int64_t steps = code.Within(-1, INT_MAX);
          code.Flag();
          const Reader body = code.Take(code.Count(INT_MAX));
          const double most = steps < 0 ? INFINITY : static_cast<double>(steps);
          Check(body, std::max<int64_t>(steps - 1, 0), passes * std::max(most, 1.0), depth + 1);
          break;
        }
        case Opcode::kIf:
          Cells(code, 1);
          Check(code.Take(code.Count(INT_MAX)), last_step, passes, depth + 1);
          break;
        default:
          CheckPlain(opcode, code, last_step);
      }
    }
  }

 private:
  void CheckPlain(Opcode opcode, Reader& code, int64_t last_step) const {
    switch (opcode) {
      case Opcode::kMap:
      case Opcode::kStridedMap: {
        const Word function = code.Any();
        const int arity = ArityOf(function);
        Require(arity > 0, "a function is unknown");
        decoded_.functions.set(function);
        const int n = code.Within(1, kMostCells);
        Cells(code, n);
        if (opcode == Opcode::kMap) return Table(code, int64_t{n} * arity);
        for (int i = 0; i < arity; ++i) Walk(code, n - 1);
        return;
      }
      case Opcode::kSum:
      case Opcode::kSumOfProducts: {
        code.Count(static_cast<Word>(Type::kF64));
        const int n = code.Count(), terms = code.Count();
        Cells(code, n);
        return Table(code, int64_t{n} * terms * (opcode == Opcode::kSum ? 1 : 2));
      }
      case Opcode::kProduct:
        return CheckProduct(code);
      case Opcode::kKernel: {
        const KernelCall& kernel = decoded_.kernels[code.Count(std::ssize(decoded_.kernels) - 1)];
        for (int i = 0; i < kernel.operand_count; ++i) Table(code, kernel.operand_cells[i]);
        for (int i = 0; i < kernel.result_count; ++i) Cells(code, kernel.result_cells[i]);
        return;
      }
      case Opcode::kLoad: {
        const BufferType& buffer = Operand(code);
        const int64_t reach = code.Any() * last_step;
        const Word to = code.Any();
        return Span(to, 0, Runs(code, buffer, reach) - 1);
      }
      case Opcode::kStore: {
        const Word number = code.Within(decoded_.operand_count, std::ssize(decoded_.buffers) - 1);
        const int64_t reach = code.Any() * last_step;
        return Table(code, Runs(code, decoded_.buffers[number], reach));
      }
      case Opcode::kGather:
      case Opcode::kScatter:
      case Opcode::kFetch:
        return CheckIndexing(opcode, code);
      case Opcode::kTake: {
        const int n = code.Count();
        Cells(code, n);
        for (int i = 0; i < n; ++i) Walk(code, last_step);
        return;
      }
      case Opcode::kPut: {
        const int n = code.Count();
        Cells(code, n * (last_step + 1));
        return Table(code, n);
      }
      case Opcode::kMarkFirst:
      case Opcode::kBreakUnless:
        return Cells(code, 1);
      default:
        throw MalformedProgram("an instruction is unknown");
    }
  }

  void CheckProduct(Reader& code) const {
    const int64_t parts = code.Count(static_cast<Word>(Dtype::kC128)) < 2 ? 1 : 2;
    const int64_t count = code.Count(), rows = code.Within(1, kMostCells);
    const int64_t depth = code.Within(1, kMostCells), columns = code.Within(1, kMostCells);
    Cells(code, count * rows * columns * parts);
    struct Extent {
      int64_t before = 0, after = 0;
    } extents[2];
    const int64_t lengths[2][2] = {{rows, depth}, {depth, columns}};
    for (int side = 0; side < 2; ++side) {
      for (const int64_t length : lengths[side]) {
        const int64_t reach = code.Within(-kMostCells, kMostCells) * (length - 1) * parts;
        (reach < 0 ? extents[side].before : extents[side].after) += reach;
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      for (const Extent& extent : extents)
        Span(code.Any(), extent.before, extent.after + parts - 1);
    }
  }

  // The interpreter keeps each position within the array, so offsets and strides may be anything.
  void CheckIndexing(Opcode opcode, Reader& code) const {
    if (opcode == Opcode::kFetch) {
      const BufferType& buffer = Operand(code);
      Require(buffer.size > 0 && buffer.number_bytes > 1, "a buffer cannot be indexed");
      code.Any();
    } else {
      code.Count(kTypeCount - 1);
      const Word first = code.Any();
      Span(first, 0, code.Within(1, kMostCells) - 1);
      code.Any();
      code.Flag();
    }
    const int n = code.Count();
    if (opcode == Opcode::kScatter)
      code.Flag();
    else
      Cells(code, n);
    for (int i = 0; i < n; ++i) {
      code.Any();
      Table(code, opcode == Opcode::kScatter ? 2 : 1);
    }
  }

  const BufferType& Operand(Reader& code) const {
    return decoded_.buffers[code.Count(decoded_.operand_count - 1)];
  }

  // Returns how many numbers the runs have. The steps of the loop move them by up to `reach`.
  int64_t Runs(Reader& code, const BufferType& buffer, int64_t reach) const {
    int64_t end = buffer.row_size - std::max<int64_t>(reach, 0), total = 0;
    for (int axis = 0; axis < outline_.axis_count && end >= 0; ++axis)
      end -= int64_t{buffer.strides[axis]} * (outline_.axis_sizes[axis] - 1);
    for (int left = code.Within(1, INT_MAX); left > 0; --left) {
      const int64_t offset = code.Within(std::max<int64_t>(-reach, 0), end);
      total += code.Within(1, end - offset);
    }
    return total;
  }

  // The cells from `before` to `after` away from the one that a word names.
  void Span(Word word, int64_t before, int64_t after) const {
    const int64_t index = word / kCellStep;
    Require(word % kCellStep == 0 && index + before >= 0 && index + after < outline_.cell_count,
            "a cell is out of range");
  }
  void Cells(Reader& code, int64_t count) const { Span(code.Any(), 0, count - 1); }
  void Table(Reader& code, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) Cells(code, 1);
  }
  // A first cell and the distance to the next, which is then gone `steps` times.
  void Walk(Reader& code, int64_t steps) const {
    const Word first = code.Any(), distance = code.Any();
    Require(distance % kCellStep == 0, "a cell is out of range");
    const int64_t reach = distance / kCellStep * steps;
    Span(first, std::min<int64_t>(reach, 0), std::max<int64_t>(reach, 0));
  }

  DecodedProgram& decoded_;
  const Outline& outline_;
};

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
  if (const Word version = reader.Any(); version != kFormatVersion) {
    throw MalformedProgram("this jax-linalg cannot run a program of version " +
                           std::to_string(version));
  }
  outline.is_wide = reader.Flag();
  outline.cell_count = reader.Count();
  pack_cycles = reader.Count(INT_MAX);
  outline.group_size = reader.Count();
  Require(outline.group_size % kMostLanes == 0, "a group must be a whole number of packs");

  outline.axis_count = reader.Count(kMostBatchAxes);
  outline.batch = 1;
  for (int axis = 0; axis < outline.axis_count; ++axis) {
    outline.axis_sizes[axis] = reader.Within(1, kLargestBatch / outline.batch);
    outline.batch *= outline.axis_sizes[axis];
  }

  operand_count = reader.Count();
  const int buffer_count = reader.Within(operand_count, INT_MAX);
  buffer_words = reader.position();
  for (int i = 0; i < buffer_count; ++i)
    buffers.push_back(ReadBuffer(reader, outline, i >= operand_count));
  for (int left = reader.Count(); left > 0; --left) kernels.push_back(ReadKernel(reader, ops));

  outline.constant_count = reader.Count(outline.cell_count);
  outline.constants = reader.Take(2 * outline.constant_count).position();
  outline.code = reader.position();
  outline.code_end = words.data() + words.size();
  if (!reader.done() && *outline.code == static_cast<Word>(Opcode::kOnBuffers)) {
    reader.Any();
    only_kernel = reader.Count(std::ssize(kernels) - 1);
    CheckOwnsBuffers(kernels[*only_kernel], *this);
    Require(reader.done(), "a kernel on buffers must be the whole program");
    return;
  }
  CodeChecker(*this).Check(reader, /*last_step=*/0, /*passes=*/1, /*depth=*/0);
}

}  // namespace jax_linalg::regions
