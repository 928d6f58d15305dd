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

// An operand or a result.
struct Buffer {
  DataType type;
  ffi::Span<const int64_t> shape;
  void* data;

  bool empty() const { return std::ranges::count(shape, 0) > 0; }
};

Buffer View(ffi::AnyBuffer buffer) {
  return {buffer.element_type(), buffer.dimensions(), buffer.untyped_data()};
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
  const char* Bind(const BufferSpec& spec, const Buffer& buffer) {
    const ffi::Span<const int64_t> shape = buffer.shape;
    char letters[4];
    size_t axes = 0;
    for (const char* axis = spec.axes; *axis; ++axis) {
      if (!(left_out_ >> (*axis - 'a') & 1)) letters[axes++] = *axis;
    }
    if (shape.size() < axes) return "has too few axes";
    const ffi::Span<const int64_t> batch_shape(shape.begin(), shape.size() - axes);
    if (!batch_shape_) Start(spec, buffer.type, batch_shape);

    if (buffer.type != ElementType(spec.holds, call_.dtype)) return "has the wrong dtype";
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

// The operands or the results of a call. at(i) is empty if one is not an array.
template <class At>
struct Buffers {
  size_t count;
  At at;
};
template <class At>
Buffers(size_t, At) -> Buffers<At>;

// flag_named(name) is empty if there is no such boolean attribute.
template <class Operands, class Results, class FlagNamed>
ffi::Error Check(const Signature& signature, Operands operands, Results results,
                 FlagNamed flag_named, Call& call, size_t extra_results) {
  const auto invalid = [&](const std::string& problem) {
    return ffi::Error::InvalidArgument(TargetName(signature.name) + ": " + problem);
  };
  call = {};
  for (int i = 0; i < kMaxFlags && signature.flags[i]; ++i) {
    const std::optional<bool> flag = flag_named(signature.flags[i]);
    if (!flag.has_value())
      return invalid(std::string("needs the boolean attribute ") + signature.flags[i]);
    call.flags[i] = *flag;
  }

  const auto present = [&](const BufferSpec& spec) {
    return spec.axes != nullptr && (spec.only_if < 0 || call.flags[spec.only_if]);
  };
  const size_t inputs = std::ranges::count_if(signature.inputs, present);
  const size_t outputs = std::ranges::count_if(signature.outputs, present);
  if (operands.count != inputs || results.count != outputs + extra_results) {
    return invalid("takes " + std::to_string(inputs) + " operands and gives " +
                   std::to_string(outputs + extra_results) + " results");
  }

  Binder binder(signature, call);
  for (size_t i = 0; i < inputs; ++i) {
    const std::optional<Buffer> buffer = operands.at(i);
    const char* problem =
        buffer.has_value() ? binder.Bind(signature.inputs[i], *buffer) : "is not an array";
    if (problem) return invalid("operand " + std::to_string(i) + " " + problem);
    call.inputs[i] = buffer->data;
  }
  bool any_result = false;
  for (size_t place = 0, i = 0; i < outputs; ++place) {
    if (!present(signature.outputs[place])) continue;
    const std::optional<Buffer> buffer = results.at(i);
    const char* problem =
        buffer.has_value() ? binder.Bind(signature.outputs[place], *buffer) : "is not an array";
    if (problem) return invalid("result " + std::to_string(i) + " " + problem);
    call.outputs[place] = buffer->data;
    any_result |= !buffer->empty();
    ++i;
  }
  if (signature.accepts && !signature.accepts(call)) return invalid(signature.requirement);
  if (call.size('z') >= 0) call.batch *= call.size('z');
  if (!any_result) call.batch = 0;
  return ffi::Error::Success();
}

}  // namespace

ffi::Error Decode(const Signature& signature, ffi::RemainingArgs args, ffi::RemainingRets rets,
                  ffi::Dictionary attributes, Call& call, size_t extra_results) {
  const auto operand = [&](size_t i) {
    const auto buffer = args.get<ffi::AnyBuffer>(i);
    return buffer.has_value() ? std::optional(View(*buffer)) : std::nullopt;
  };
  const auto result = [&](size_t i) {
    auto buffer = rets.get<ffi::AnyBuffer>(i);
    return buffer.has_value() ? std::optional(View(**buffer)) : std::nullopt;
  };
  const auto flag_named = [&](const char* name) {
    const ffi::ErrorOr<bool> flag = attributes.get<bool>(name);
    return flag.has_value() ? std::optional(*flag) : std::nullopt;
  };
  return Check(signature, Buffers{args.size(), operand}, Buffers{rets.size(), result}, flag_named,
               call, extra_results);
}

ffi::Error DecodeTypes(const Signature& signature, const std::vector<ArrayType>& operands,
                       const std::vector<ArrayType>& results,
                       const std::map<std::string, bool>& flags, Call& call) {
  const auto without_data = [](const std::vector<ArrayType>& arrays) {
    const auto at = [&arrays](size_t i) {
      return std::optional(Buffer{arrays[i].type, arrays[i].shape, nullptr});
    };
    return Buffers{arrays.size(), at};
  };
  const auto flag_named = [&](const char* name) {
    return flags.contains(name) ? std::optional(flags.at(name)) : std::nullopt;
  };
  return Check(signature, without_data(operands), without_data(results), flag_named, call, 0);
}

}  // namespace jax_linalg
