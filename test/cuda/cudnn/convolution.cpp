#include "test/cuda/cudnn/convolution.h"

namespace tb::stand_in {
namespace {

using Values = std::vector<double>;

template <size_t kCount>
std::string joined(const std::array<int64_t, kCount>& numbers) {
  std::string result;
  for (int64_t number : numbers)
    result += text(result.empty() ? "" : "x", number);
  return result;
}

// The arithmetic sees x as [N,H,W,C] and y as [N,P,Q,K]. It sees w as [R,S,C/groups,K], or for the
// data gradient as [R,S,K,C/groups], so that the innermost loop always runs along the result.
constexpr std::array kChannelsLast = {0, 2, 3, 1};
constexpr std::array kOutputsLast = {2, 3, 1, 0};
constexpr std::array kInputsLast = {2, 3, 0, 1};

/// Calls `visit(x, w, y)` with the offsets of the pixels that each tap of the filter connects.
template <typename Visit>
void forEachTap(const Convolution& conv, const Visit& visit) {
  const auto [batch, channels, height, width] = conv.x.view.extents;
  const auto [outputs, inputs, rows, columns] = conv.w.view.extents;
  const int64_t outHeight = conv.y.view.extents[2];
  const int64_t outWidth = conv.y.view.extents[3];
  for (int64_t pixel = 0; pixel < batch * outHeight * outWidth; ++pixel) {
    int64_t n = pixel / (outHeight * outWidth);
    int64_t top = pixel / outWidth % outHeight * conv.stride[0] - conv.before[0];
    int64_t left = pixel % outWidth * conv.stride[1] - conv.before[1];
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t s = 0; s < columns; ++s) {
        int64_t h = top + r * conv.dilation[0];
        int64_t w = left + s * conv.dilation[1];
        if (h >= 0 && h < height && w >= 0 && w < width)
          visit(((n * height + h) * width + w) * channels, (r * columns + s) * inputs * outputs,
                pixel * outputs);
      }
    }
  }
}

void addScaled(double* __restrict sums, double scale, const double* __restrict values,
               int64_t count) {
  for (int64_t index = 0; index < count; ++index)
    sums[index] += scale * values[index];
}

/// Channel counts: of all outputs, and of one group's inputs and outputs.
struct Channels {
  explicit Channels(const Convolution& conv)
      : groups(conv.groups()), allOutputs(conv.w.view.extents[0]), inputs(conv.w.view.extents[1]),
        outputs(allOutputs / groups) {}

  int64_t groups, allOutputs, inputs, outputs;
};

Values forward(const Convolution& conv, const Values& x, const Values& w) {
  Values y(conv.y.view.elements());
  const Channels count(conv);
  forEachTap(conv, [&](int64_t xAt, int64_t wAt, int64_t yAt) {
    for (int64_t group = 0; group < count.groups; ++group)
      for (int64_t c = 0, k = group * count.outputs; c < count.inputs; ++c)
        addScaled(&y[yAt + k], x[xAt + group * count.inputs + c],
                  &w[wAt + c * count.allOutputs + k], count.outputs);
  });
  return y;
}

Values backwardData(const Convolution& conv, const Values& dy, const Values& w) {
  Values dx(conv.x.view.elements());
  const Channels count(conv);
  forEachTap(conv, [&](int64_t xAt, int64_t wAt, int64_t yAt) {
    for (int64_t group = 0; group < count.groups; ++group)
      for (int64_t k = group * count.outputs; k < (group + 1) * count.outputs; ++k)
        addScaled(&dx[xAt + group * count.inputs], dy[yAt + k], &w[wAt + k * count.inputs],
                  count.inputs);
  });
  return dx;
}

Values backwardFilter(const Convolution& conv, const Values& x, const Values& dy) {
  Values dw(conv.w.view.elements());
  const Channels count(conv);
  forEachTap(conv, [&](int64_t xAt, int64_t wAt, int64_t yAt) {
    for (int64_t group = 0; group < count.groups; ++group)
      for (int64_t c = 0, k = group * count.outputs; c < count.inputs; ++c)
        addScaled(&dw[wAt + c * count.allOutputs + k], x[xAt + group * count.inputs + c],
                  &dy[yAt + k], count.outputs);
  });
  return dw;
}

std::string describe(const Convolution& conv) {
  return text(nameOf(conv.x.view.format), " x=", joined(conv.x.view.extents),
              " w=", joined(conv.w.view.extents), " stride=", joined(conv.stride),
              " dilation=", joined(conv.dilation), " padding=", joined(conv.before), ",",
              joined(conv.after));
}

} // namespace

void Convolution::check() const {
  Format format = x.view.format;
  require(w.view.format == format && y.view.format == format, "x, w and y must share one type");
  Format wanted = format == Format::F64 ? Format::F64 : Format::F32;
  require(compute == wanted, nameOf(format), " tensors need ", nameOf(wanted), " compute");
  require(x.uid != w.uid && x.uid != y.uid && w.uid != y.uid, "two tensors have the same UID");

  const View::Shape& input = x.view.extents;
  const View::Shape& filter = w.view.extents;
  require(input[1] % filter[1] == 0 && filter[0] % groups() == 0,
          "the channels do not divide into groups in ", describe(*this));
  View::Shape output = {input[0], filter[0]};
  for (int axis : {0, 1}) {
    require(stride[axis] >= 1 && dilation[axis] >= 1, "strides and dilations must be positive");
    require(before[axis] >= 0 && after[axis] >= 0, "padding cannot be negative");
    int64_t slack =
        input[2 + axis] + before[axis] + after[axis] - (filter[2 + axis] - 1) * dilation[axis] - 1;
    require(slack >= 0, "the filter is larger than the padded input in ", describe(*this));
    output[2 + axis] = slack / stride[axis] + 1;
  }
  require(y.view.extents == output, "y is ", joined(y.view.extents), ", but ", describe(*this),
          " gives ", joined(output));
}

Product Convolution::toProduct() const {
  auto make = [&](const char* operation, auto* multiply, const View& left, const View& right,
                  const View& result) {
    Product product{left, right, result, result, alpha, beta};
    product.multiply = std::bind_front(multiply, *this);
    product.cost = static_cast<double>(y.view.elements()) * w.view.elements() / w.view.extents[0];
    product.use = {operation, describe(*this)};
    return product;
  };
  View input = x.view.permuted(kChannelsLast);
  View output = y.view.permuted(kChannelsLast);
  if (direction == Direction::Forward)
    return make("conv", forward, input, w.view.permuted(kOutputsLast), output);
  if (direction == Direction::BackwardData)
    return make("dgrad", backwardData, output, w.view.permuted(kInputsLast), input);
  return make("wgrad", backwardFilter, input, output, w.view.permuted(kOutputsLast));
}

} // namespace tb::stand_in
