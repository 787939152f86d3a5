#include "runtime/artifact/library_call.h"

#include "runtime/artifact/variable.h"
#include "runtime/support/error.h"

#include <fmt/ranges.h>

#include <vector>

namespace tb::runtime {
namespace {

using Sizes = std::vector<int64_t>;

/// The libraries index with 32 bits, and do not all check that they can.
constexpr int64_t kSizeLimit = int64_t{1} << 31;

Sizes verifiedSizes(std::string_view what, const flatbuffers::Vector<int64_t>& list, size_t count,
                    int64_t least) {
  Sizes sizes(list.begin(), list.end());
  if (sizes.size() != count)
    throw Error("its {} has {} sizes, not {}", what, sizes.size(), count);
  for (const int64_t size : sizes)
    if (size < least || size >= kSizeLimit)
      throw Error("its {} has the impossible size {}", what, size);
  return sizes;
}

uint64_t verifiedBytes(schema::DType dtype, const Sizes& shape) {
  if (!isFloat(dtype))
    throw Error("it multiplies numbers that are not floats");
  int64_t elements = 1;
  for (const int64_t size : shape)
    if (size < 1 || __builtin_mul_overflow(elements, size, &elements) || elements >= kSizeLimit)
      throw Error("a tensor of [{}] is empty or has 2^31 elements or more", fmt::join(shape, ", "));
  return elements * elementBytes(dtype);
}

std::array<uint64_t, 3> verifyConvolution(const schema::Convolution& call) {
  const Sizes input = verifiedSizes("input", *call.input(), 4, 1);
  const Sizes filter = verifiedSizes("filter", *call.filter(), 4, 1);
  const Sizes output = verifiedSizes("output", *call.output(), 4, 1);
  const Sizes strides = verifiedSizes("stride", *call.strides(), 2, 1);
  const Sizes dilations = verifiedSizes("dilation", *call.dilations(), 2, 1);
  const Sizes padding = verifiedSizes("padding", *call.padding(), 4, 0);
  if (input[3] % filter[3] != 0 || filter[0] % (input[3] / filter[3]) != 0)
    throw Error("a filter of [{}] does not divide {} channels into groups", fmt::join(filter, ", "),
                input[3]);

  Sizes expected = {input[0], 0, 0, filter[0]};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t padded = input[axis + 1] + padding[2 * axis] + padding[2 * axis + 1];
    const int64_t reach = (filter[axis + 1] - 1) * dilations[axis] + 1;
    expected[axis + 1] = padded < reach ? 0 : (padded - reach) / strides[axis] + 1;
  }
  if (output != expected)
    throw Error("its output is [{}], not [{}]", fmt::join(output, ", "), fmt::join(expected, ", "));

  const uint64_t inputBytes = verifiedBytes(call.dtype(), input);
  const uint64_t filterBytes = verifiedBytes(call.dtype(), filter);
  const uint64_t outputBytes = verifiedBytes(call.dtype(), output);
  switch (call.kind()) {
  case schema::ConvolutionKind::Forward:
    return {inputBytes, filterBytes, outputBytes};
  case schema::ConvolutionKind::InputGradient:
    return {outputBytes, filterBytes, inputBytes};
  case schema::ConvolutionKind::FilterGradient:
    return {inputBytes, outputBytes, filterBytes};
  }
  throw Error("unknown kind of convolution {}", static_cast<int>(call.kind()));
}

std::array<uint64_t, 3> verifyMatmul(const schema::Matmul& call) {
  return {verifiedBytes(call.dtype(), {call.batch(), call.rows(), call.depth()}),
          verifiedBytes(call.dtype(), {call.batch(), call.depth(), call.columns()}),
          verifiedBytes(call.dtype(), {call.batch(), call.rows(), call.columns()})};
}

} // namespace

std::array<uint64_t, 3> verifyLibraryCall(const schema::Kernel& kernel) {
  if (const auto* convolution = kernel.call_as_Convolution())
    return verifyConvolution(*convolution);
  if (const auto* matmul = kernel.call_as_Matmul())
    return verifyMatmul(*matmul);
  throw Error("unknown library call {}", static_cast<int>(kernel.call_type()));
}

} // namespace tb::runtime
