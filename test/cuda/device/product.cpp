#include "test/cuda/device/product.h"

#include "test/cuda/device/settings.h"

#include <cmath>
#include <random>

namespace tb::stand_in {
namespace {

constexpr uint64_t kWorkspaceAlignment = 256;
constexpr double kPlantedError = 1.1;

/// Far slower than a GPU, so that engines differ measurably on the small problems of tests.
constexpr double kCostPerMillisecond = 1e7;

using Values = std::vector<double>;

Range workspaceOf(const Product& product) {
  return {product.workspace, product.use.workspaceBytes};
}

void checkMemory(const Product& product, DeviceMemory& memory) {
  Range workspace = workspaceOf(product);
  if (workspace.bytes > 0) {
    require(workspace.begin != 0, "the engine needs a workspace of ", workspace.bytes, " bytes");
    require(workspace.begin % kWorkspaceAlignment == 0, "the workspace is not aligned to ",
            kWorkspaceAlignment, " bytes");
    memory.check(workspace);
  }
  for (const View* view : {&product.left, &product.right, &product.result}) {
    memory.check(view->span());
    require(!view->span().overlaps(workspace), "the workspace overlaps an operand");
  }
  Range result = product.result.span();
  require(!result.overlaps(product.left.span()) && !result.overlaps(product.right.span()),
          "the result overlaps an input");
  require(!product.result.overlapsItself(), "the result's strides make its elements overlap");
}

/// Libraries load code and allocate on first use, which a capture does not allow.
void checkWarmUp(const EngineUse& use, Stream& stream) {
  if (!stream.capture)
    stream.context->warmEngines.insert(use);
  else if (!stream.context->warmEngines.contains(use))
    breakCapture(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 text(use.operation, " ", use.problem, " is captured with no warm-up run"));
}

bool hasPlantedFault(const EngineUse& use, Context& context) {
  std::vector<std::string>& seen = context.problems[use.operation];
  int64_t index = std::ranges::find(seen, use.problem) - seen.begin();
  if (index == std::ssize(seen))
    seen.push_back(use.problem);
  return plantedFault(use.operation) == index;
}

Values roundAll(Format format, Values values) {
  if (format != Format::F64)
    for (double& value : values)
      value = roundTo(format, value);
  return values;
}

Values multiplyInHalves(const Product& product, const Values& left, const Values& right) {
  Values sums(product.result.elements());
  for (size_t half : {0, 1}) {
    Values part = left;
    for (size_t index = half; index < part.size(); index += 2)
      part[index] = 0;
    Values partial = roundAll(product.numerics.partialSums, product.multiply(part, right));
    std::ranges::transform(sums, partial, sums.begin(), std::plus());
  }
  return sums;
}

/// Moves each value by up to one unit in its last place, as atomics in another order would.
void jitter(Values& values, Format format) {
  static std::mt19937_64 random(std::random_device{}());
  double unit = 1;
  while (roundTo(format, 1 + unit / 2) != 1)
    unit /= 2;
  std::uniform_real_distribution<double> error(-unit, unit);
  for (double& value : values)
    value *= 1 + error(random);
}

void run(const Product& product, DeviceMemory& memory, Effects& effects) {
  const Numerics& numerics = product.numerics;
  Values left = roundAll(numerics.inputs, product.left.read(memory, effects));
  Values right = roundAll(numerics.inputs, product.right.read(memory, effects));
  Values result = numerics.partialSums == Format::F64 ? product.multiply(left, right)
                                                      : multiplyInHalves(product, left, right);
  if (numerics.variesBetweenRuns)
    jitter(result, product.result.format);
  for (double& value : result)
    value *= product.alpha;
  if (product.beta != 0) {
    Values addend = product.addend.read(memory, effects);
    for (size_t index = 0; index < result.size(); ++index)
      result[index] += product.beta * addend[index];
  }
  product.result.write(result, memory, effects);

  if (Range workspace = workspaceOf(product); workspace.bytes > 0) {
    memory.spoil(workspace);
    effects.writes.push_back(workspace);
  }
  effects.milliseconds = product.cost / kCostPerMillisecond;
}

} // namespace

void submitProduct(Product product, Stream& stream) {
  DeviceMemory& memory = stream.context->memory;
  checkMemory(product, memory);
  checkWarmUp(product.use, stream);
  if (hasPlantedFault(product.use, *stream.context))
    product.alpha *= kPlantedError;
  EngineCalls& calls = report().engines[product.use];
  ++(stream.capture ? calls.captured : calls.direct);

  auto shared = std::make_shared<const Product>(std::move(product));
  stream.submit(plainWork(text(shared->use.operation, " ", shared->use.problem), WorkKind::Library,
                          [shared, &memory](Effects& effects) { run(*shared, memory, effects); }));
}

} // namespace tb::stand_in
