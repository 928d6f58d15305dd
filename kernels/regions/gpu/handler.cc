#include "kernels/regions/gpu/handler.h"

#include <climits>

#include "kernels/gpu/launch.h"
#include "kernels/gpu/stream.h"
#include "kernels/regions/calls.h"
#include "kernels/regions/gpu/arguments.h"
#include "kernels/regions/gpu/generated_kernel.h"
#include "kernels/regions/gpu/operations.h"

namespace jax_linalg::regions {
namespace {

using namespace gpu;

template <template <class> class Op, class Element>
size_t ScratchOf(const Call& call) {
  Arena arena(Arena::Padding::kBanks);
  Op<Element>(call, arena);
  return arena.bytes();
}

template <class List>
struct OpsOnHost;
template <template <class> class... Ops>
struct OpsOnHost<OpList<Ops...>> {
  static constexpr const Signature* kSignatures[] = {&Ops<float>::kSignature...};
  static constexpr size_t (*kScratchByDtype[][4])(const Call&) = {
      {ScratchOf<Ops, float>, ScratchOf<Ops, double>, ScratchOf<Ops, Complex<float>>,
       ScratchOf<Ops, Complex<double>>}...};
};
using Ops = OpsOnHost<RegionOps>;

int16_t Narrowed(int number) {
  Require(number <= INT16_MAX, "a kernel's array is too large");
  return static_cast<int16_t>(number);
}

PackedKernelCall Packed(const KernelCall& kernel) {
  PackedKernelCall packed = {};
  packed.op = static_cast<uint8_t>(kernel.op);
  packed.dtype = static_cast<uint8_t>(kernel.call.dtype);
  std::ranges::copy(kernel.call.flags, packed.flags);
  std::ranges::transform(kernel.call.sizes, packed.sizes, Narrowed);
  std::ranges::transform(kernel.operand_cells, packed.operand_cells, Narrowed);
  for (int i = 0; i < kernel.result_count; ++i) packed.has_result[kernel.result_places[i]] = true;
  return packed;
}

// A program, with those arguments of its kernel that are the same for every call.
struct DeviceProgram : DecodedProgram {
  DeviceProgram(std::span<const Word> given, std::span<const Word> code)
      : DecodedProgram(given, Ops::kSignatures) {
    if (!code.empty()) generated.emplace(given, code);
    Require(!only_kernel && outline.group_size <= 1, "the program is for a CPU");
    Require(buffers.size() <= RegionArguments::kMostBuffers, "there are too many buffers");
    Require(kernels.size() <= RegionArguments::kMostKernels, "there are too many kernels");
    Require(outline.cell_count <= kMostInInstruction, "there are too many cells");
    Require(outline.group_size == 0 || outline.batch <= INT_MAX, "there are too many rows of sums");

    const auto place_of = [&](const Word* word) { return static_cast<Word>(word - words.data()); };
    arguments.buffer_words = place_of(buffer_words);
    arguments.constants = place_of(outline.constants);
    arguments.code = place_of(outline.code);
    arguments.code_end = place_of(outline.code_end);
    arguments.constant_count = outline.constant_count;
    arguments.buffer_count = outline.buffer_count;
    arguments.first_sum = outline.group_size > 0 ? operand_count : outline.buffer_count;
    arguments.axis_count = outline.axis_count;
    std::ranges::copy(outline.axis_sizes, arguments.axis_sizes);
    arguments.batch = outline.batch;
    arguments.is_wide = outline.is_wide;
    arguments.loops_offset = outline.cell_count * cell_bytes();
    arguments.ops_offset = arguments.loops_offset + nesting * sizeof(LoopState);

    size_t op_bytes = 0;
    for (int i = 0; const KernelCall& kernel : kernels) {
      const Dtype dtype = kernel.call.dtype;
      Require(outline.is_wide || dtype == Dtype::kF32 || dtype == Dtype::kC64,
              "a kernel is too wide for the cells");
      arguments.kernels[i++] = Packed(kernel);
      const auto scratch_of = Ops::kScratchByDtype[kernel.op][static_cast<int>(dtype)];
      op_bytes = std::max(op_bytes, scratch_of(kernel.call));
    }
    // An odd number of cells, which is what a slot in shared memory is rounded up to.
    scratch_bytes = ((arguments.ops_offset + op_bytes) / cell_bytes() + 1 | 1) * cell_bytes();
  }

  int cell_bytes() const { return outline.is_wide ? 8 : 4; }

  RegionArguments arguments = {};
  size_t scratch_bytes;
  std::optional<GeneratedKernel> generated;
};

ffi::Error Outcome(const char* problem) {
  return problem ? ffi::Error::Internal(TargetName(kName) + ": " + problem) : ffi::Error::Success();
}

ffi::AnyBuffer WorkspaceAmong(ffi::RemainingRets rets) {
  auto workspace = rets.get<ffi::AnyBuffer>(rets.size() - 1);
  Require(workspace.has_value(), "the workspace is not an array");
  return **workspace;
}

// Lays the call out as that of an op with the same scratch.
void UseSharedMemory(const DeviceProgram& program, Preference preference,
                     LaunchOf<RegionArguments>& launch) {
  Call call = {};
  call.batch = program.outline.batch;
  Variants variants = {};
  variants.element_bytes = program.cell_bytes();
  variants.in_shared_memory.entry = program.outline.is_wide ? AnyRegion() : NarrowRegionOnChip();
  variants.in_shared_memory.scratch_bytes = program.scratch_bytes;
  Launch of_op;
  if (const char* problem = Arrange(call, variants, preference, {}, of_op))
    throw MalformedProgram(problem);
  static_cast<Grid&>(launch) = of_op;
  launch.arguments.team_threads = of_op.arguments.team_threads;
  launch.arguments.slot_bytes = static_cast<int>(of_op.arguments.slot_bytes);
}

// The grid has as many teams as the workspace has room for.
void UseWorkspace(const DeviceProgram& program, Preference preference, ffi::RemainingRets rets,
                  LaunchOf<RegionArguments>& launch) {
  const int64_t team = preference.team_threads, block = preference.block_threads;
  const int64_t warp = ThisRuntime().widest_warp;
  Require(
      team > 0 && 32 % team == 0 && block > 0 && block % warp == 0 && block <= kMostBlockThreads,
      "a block must be whole warps, and a warp whole teams");
  const ffi::AnyBuffer workspace = WorkspaceAmong(rets);
  const int64_t blocks = workspace.size_bytes() / program.scratch_bytes / (block / team);
  Require(blocks > 0, "the workspace is too small");
  launch.entry = AnyRegion();
  launch.blocks =
      static_cast<int>(std::min({blocks, INT_MAX / block, int64_t{ThisRuntime().most_blocks}}));
  launch.block_threads = static_cast<int>(block);
  launch.arguments.team_threads = static_cast<int>(team);
  launch.arguments.slot_bytes = static_cast<int>(program.scratch_bytes);
  launch.arguments.workspace = static_cast<char*>(workspace.untyped_data());
}

ffi::Error Interpret(void* stream, ffi::RemainingArgs args, ffi::RemainingRets rets,
                     const DeviceProgram* program, Preference preference) {
  const bool has_workspace = preference.shared_bytes == 0;
  thread_local std::vector<void*> addresses;  // It keeps its memory from call to call.
  ReadBuffers(*program, args, rets, addresses, /*extra_operands=*/1, has_workspace);
  const auto copy = args.get<ffi::AnyBuffer>(args.size() - 1);
  Require(copy.has_value() && copy->size_bytes() == program->words.size() * sizeof(Word),
          "the last operand is not the program");

  LaunchOf<RegionArguments> launch = {{}, program->arguments};
  launch.arguments.words = static_cast<const Word*>(copy->untyped_data());
  std::ranges::copy(addresses, launch.arguments.buffers);
  if (has_workspace)
    UseWorkspace(*program, preference, rets, launch);
  else
    UseSharedMemory(*program, preference, launch);
  return Outcome(Enqueue(launch, stream));
}

ffi::Error LaunchGenerated(void* stream, ffi::RemainingArgs args, ffi::RemainingRets rets,
                           const DeviceProgram& program) {
  const size_t workspace_bytes = program.generated->workspace_bytes();
  const bool has_workspace = workspace_bytes > 0;
  thread_local std::vector<void*> addresses;
  ReadBuffers(program, args, rets, addresses, /*extra_operands=*/0, has_workspace);
  Require(!has_workspace || WorkspaceAmong(rets).size_bytes() >= workspace_bytes,
          "the workspace is too small");
  addresses.push_back(has_workspace ? WorkspaceAmong(rets).untyped_data() : nullptr);
  return Outcome(program.generated->Launch(addresses, stream));
}

ffi::Error ExecuteOrExplain(void* stream, ffi::RemainingArgs args, ffi::RemainingRets rets,
                            const State<DeviceProgram>* state, ffi::Dictionary attributes) {
  const auto integer = [&](const char* name) {
    const ffi::ErrorOr<int64_t> value = attributes.get<int64_t>(name);
    Require(value.has_value(), "an attribute of the launch is missing");
    return *value;
  };
  return ExplainingErrors([&] {
    if (state->program->generated) return LaunchGenerated(stream, args, rets, *state->program);
    const Preference preference = {.team_threads = integer("team_threads"),
                                   .block_threads = integer("block_threads"),
                                   .shared_bytes = integer("shared_bytes")};
    return Interpret(stream, args, rets, state->program.get(), preference);
  });
}

XLA_FFI_Error* Handle(XLA_FFI_CallFrame* frame) {
  static const auto* const bound = ffi::Ffi::Bind()
                                       .Ctx<Stream>()
                                       .RemainingArgs()
                                       .RemainingRets()
                                       .Ctx<ffi::State<State<DeviceProgram>>>()
                                       .Attrs()
                                       .To(ExecuteOrExplain, {ffi::Traits::kCmdBufferCompatible})
                                       .release();
  return CallHandler(*bound, frame);
}

ffi::Error LoadCode(ffi::RemainingArgs, ffi::RemainingRets, const State<DeviceProgram>* state,
                    ffi::Dictionary) {
  const std::optional<GeneratedKernel>& generated = state->program->generated;
  return Outcome(generated ? generated->LoadForCurrentDevice() : nullptr);
}

// XLA calls this on each device before a run, while it is not recording a command buffer.
XLA_FFI_Error* Initialize(XLA_FFI_CallFrame* frame) {
  static const auto* const bound = ffi::Ffi::Bind<ffi::ExecutionStage::kInitialize>()
                                       .RemainingArgs()
                                       .RemainingRets()
                                       .Ctx<ffi::State<State<DeviceProgram>>>()
                                       .Attrs()
                                       .To(LoadCode, {ffi::Traits::kCmdBufferCompatible})
                                       .release();
  return CallHandler(*bound, frame);
}

}  // namespace

const Handlers& ThisPlatformsHandlers() {
  static constexpr Handlers kHandlers = {Instantiate<DeviceProgram>, Handle,
                                         &State<DeviceProgram>::id, &State<DeviceProgram>::kInfo,
                                         Initialize};
  return kHandlers;
}

std::vector<std::string> KernelNames() {
  std::vector<std::string> names;
  for (const Signature* signature : Ops::kSignatures) names.push_back(signature->name);
  return names;
}

size_t ScratchBytes(std::span<const Word> words) { return DeviceProgram(words, {}).scratch_bytes; }

uint64_t EvaluateAsOnDevice(Word function, const uint64_t* operands) {
  return ApplyFunction(function, operands[0], operands[1], operands[2]);
}

}  // namespace jax_linalg::regions
