#include "kernels/ffi/decode.h"

#include <algorithm>
#include <optional>
#include <string>

#include "kernels/ffi/target.h"

namespace jax_linalg {
namespace {

using ffi::DataType;

// In the order of `Dtype`.
constexpr DataType kValueTypes[] = {DataType::F32, DataType::F64, DataType::C64, DataType::C128};

DataType ElementType(Holds holds, Dtype dtype) {
  const int index = static_cast<int>(dtype);
  if (holds == Holds::kIndices) return DataType::S32;
  if (holds == Holds::kReals) return kValueTypes[index % 2];
  return kValueTypes[holds == Holds::kComplexes ? 2 + index % 2 : index];
}

// Binds buffers to their specifications one by one. The first sets the dtype and the batch shape.
class Binder {
 public:
  Binder(const Signature& signature, Call& call) : call_(call) {
    std::ranges::fill(call_.sizes, -1);
    for (int i = 0; i < kMaxFlags; ++i) {
      for (const char* axis = signature.axes_of_flag[i]; !call.flags[i] && axis && *axis; ++axis) {
        left_out_ |= 1 << (*axis - 'a');
        call_.sizes[*axis - 'a'] = 1;
      }
    }
    call_.dtype = Dtype::kF32;
  }

  // Returns what is wrong with the buffer, or null.
  const char* Bind(const BufferSpec& spec, ffi::AnyBuffer buffer) {
    const ffi::Span<const int64_t> shape = buffer.dimensions();
    char letters[4];
    size_t axes = 0;
    for (const char* axis = spec.axes; *axis; ++axis) {
      if (!(left_out_ >> (*axis - 'a') & 1)) letters[axes++] = *axis;
    }
    if (shape.size() < axes) return "has too few axes";
    const ffi::Span<const int64_t> batch_shape(shape.begin(), shape.size() - axes);
    if (!batch_shape_) Start(spec, buffer.element_type(), batch_shape);

    if (buffer.element_type() != ElementType(spec.holds, call_.dtype)) return "has the wrong dtype";
    if (!std::ranges::equal(batch_shape, *batch_shape_)) return "has the wrong batch shape";
    for (size_t i = 0; i < axes; ++i) {
      const int64_t size = shape[batch_shape.size() + i];
      int& bound = call_.sizes[letters[i] - 'a'];
      if (size > kMaxAxisSize) return "has a matrix axis longer than 2^24";
      if (bound >= 0 && bound != size) return "has the wrong shape";
      bound = static_cast<int>(size);
    }
    return nullptr;
  }

 private:
  void Start(const BufferSpec& spec, DataType type, ffi::Span<const int64_t> batch_shape) {
    batch_shape_ = batch_shape;
    call_.batch = 1;
    for (int64_t size : batch_shape) call_.batch *= size;
    const auto* known = std::ranges::find(kValueTypes, type);
    if (spec.holds == Holds::kValues && known != std::end(kValueTypes)) {
      call_.dtype = static_cast<Dtype>(known - kValueTypes);
    }
  }

  Call& call_;
  uint32_t left_out_ = 0;  // A bit for each letter.
  std::optional<ffi::Span<const int64_t>> batch_shape_;
};

}  // namespace

ffi::Error Decode(const Signature& signature, ffi::RemainingArgs args, ffi::RemainingRets rets,
                  ffi::Dictionary attributes, Call& call, size_t extra_results) {
  const auto invalid = [&](const std::string& problem) {
    return ffi::Error::InvalidArgument(TargetName(signature.name) + ": " + problem);
  };
  call = {};
  for (int i = 0; i < kMaxFlags && signature.flags[i]; ++i) {
    const ffi::ErrorOr<bool> flag = attributes.get<bool>(signature.flags[i]);
    if (!flag.has_value())
      return invalid(std::string("needs the boolean attribute ") + signature.flags[i]);
    call.flags[i] = *flag;
  }

  const auto present = [&](const BufferSpec& spec) {
    return spec.axes != nullptr && (spec.only_if < 0 || call.flags[spec.only_if]);
  };
  const size_t inputs = std::ranges::count_if(signature.inputs, present);
  const size_t outputs = std::ranges::count_if(signature.outputs, present);
  if (args.size() != inputs || rets.size() != outputs + extra_results) {
    return invalid("takes " + std::to_string(inputs) + " operands and gives " +
                   std::to_string(outputs + extra_results) + " results");
  }

  Binder binder(signature, call);
  for (size_t i = 0; i < inputs; ++i) {
    const auto buffer = args.get<ffi::AnyBuffer>(i);
    const char* problem =
        buffer.has_value() ? binder.Bind(signature.inputs[i], *buffer) : "is not an array";
    if (problem) return invalid("operand " + std::to_string(i) + " " + problem);
    call.inputs[i] = buffer->untyped_data();
  }
  bool any_result = false;
  for (size_t place = 0, i = 0; i < outputs; ++place) {
    if (!present(signature.outputs[place])) continue;
    auto buffer = rets.get<ffi::AnyBuffer>(i);
    const char* problem =
        buffer.has_value() ? binder.Bind(signature.outputs[place], **buffer) : "is not an array";
    if (problem) return invalid("result " + std::to_string(i) + " " + problem);
    call.outputs[place] = (*buffer)->untyped_data();
    any_result |= (*buffer)->element_count() > 0;
    ++i;
  }
  if (signature.accepts && !signature.accepts(call)) return invalid(signature.requirement);
  if (call.size('z') >= 0) call.batch *= call.size('z');
  if (!any_result) call.batch = 0;
  return ffi::Error::Success();
}

}  // namespace jax_linalg
