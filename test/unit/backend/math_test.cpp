// The accuracy of compiled math functions, against the C library in long double.

#include "compiler/pipeline.h"
#include "runtime/artifact/artifact.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/target_choice.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

namespace tb {
namespace {

using Exact = long double;

struct Function {
  const char* name;
  Exact (*exact)(Exact x, Exact y);
  /// Half of the samples lie evenly in [-range, range], and the rest have every magnitude.
  double range;
  /// The error allowed in f32, in units in the last place. docs/tbc.md promises these.
  double ulps;
};

constexpr Function kFunctions[] = {
    {"sqrt", [](Exact x, Exact) { return std::sqrt(x); }, 10, 0.5},
    {"exp", [](Exact x, Exact) { return std::exp(x); }, 90, 1.5},
    {"log", [](Exact x, Exact) { return std::log(x); }, 3, 1.5},
    {"log1p", [](Exact x, Exact) { return std::log1p(x); }, 1, 3},
    {"tanh", [](Exact x, Exact) { return std::tanh(x); }, 10, 5},
    {"erf", [](Exact x, Exact) { return std::erf(x); }, 5, 4},
    {"sin", [](Exact x, Exact) { return std::sin(x); }, 100, 1},
    {"cos", [](Exact x, Exact) { return std::cos(x); }, 100, 1},
    {"pow", [](Exact x, Exact y) { return std::pow(x, y); }, 10, 1},
};

/// The polynomial for exp is used beyond its interval for results just short of overflow.
constexpr double kUlpsNearOverflow = 5;

/// What glibc documents for these functions in f64.
constexpr double kF64Ulps = 2;

/// No multiple of a vector's width, so that a masked tail runs too.
constexpr size_t kSamples = 200'003;

std::string programFor(std::string_view name, std::string_view element) {
  return fmt::format(R"(
      !t = tensor<{}x{}>
      tb.variable state @x : !t
      tb.variable state @y : !t
      tb.variable output @z : !t
      func.func @run() {{
        %x = tb.load @x : !t
        %y = tb.load @y : !t
        %z = tb.{} {} : !t
        tb.store @z, %z : !t
        return
      }})",
                     kSamples, element, name, name == "pow" ? "%x, %y" : "%x");
}

/// Every pair of special values, then random ones. None is denormal: kernels read those as zero.
template <typename T>
std::array<std::vector<T>, 2> samplesFor(const Function& function) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> specials = {Limits::quiet_NaN()};
  for (T value : {T(0), T(0.5), T(1), T(2), T(3), Limits::min(), Limits::max(), Limits::infinity()})
    specials.insert(specials.end(), {value, -value});
  std::vector<T> x;
  std::vector<T> y;
  for (T value : specials) {
    x.insert(x.end(), specials.size(), value);
    y.insert(y.end(), specials.begin(), specials.end());
  }

  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  while (x.size() < kSamples) {
    const double even = unit(random) * function.range;
    const double magnitude = std::exp2(unit(random) * -Limits::min_exponent);
    x.push_back(static_cast<T>(x.size() % 2 == 0 ? even : std::copysign(magnitude, even)));
    y.push_back(
        static_cast<T>(x.size() % 3 == 0 ? std::round(unit(random) * 8) : unit(random) * 30));
  }
  return {x, y};
}

template <typename T>
double errorInUlps(T actual, Exact exact) {
  using Limits = std::numeric_limits<T>;
  const T rounded = static_cast<T>(exact);
  if (std::isnan(rounded) ? std::isnan(actual) : actual == rounded)
    return 0;
  // A result that is denormal, or nearly so, may be flushed to zero on the way.
  if (std::abs(exact) < 2 * Limits::min() && std::abs(actual) < 2 * Limits::min())
    return 0;
  if (!std::isfinite(rounded) || !std::isfinite(actual))
    return Limits::infinity();
  const Exact ulp = std::ldexp(Exact(Limits::epsilon()), std::ilogb(exact));
  return static_cast<double>(std::abs(actual - exact) / ulp);
}

template <typename T>
void expectAccuracy(const Function& function, std::string_view element, double ulps) {
  mlir::MLIRContext context;
  const auto module = parseStage(programFor(function.name, element), "math", context);
  ASSERT_TRUE(module);
  const auto bytes = compile(*module, {.targets = {cpu::kAvx512, cpu::kAvx2}});
  ASSERT_TRUE(mlir::succeeded(bytes));
  const auto artifact = runtime::Artifact::fromBytes(*bytes);

  const auto [x, y] = samplesFor<T>(function);
  for (const schema::Target* target : *artifact.program().targets()) {
    if (!runtime::HostCpu::detect().missingFeature(*target).empty())
      continue;
    const auto device = runtime::createCpuDevice(*target, 1);
    device->write(artifact.variable("x"), std::as_bytes(std::span(x)));
    device->write(artifact.variable("y"), std::as_bytes(std::span(y)));
    device->run("run");
    std::vector<T> z(kSamples);
    device->read(artifact.variable("z"), std::as_writable_bytes(std::span(z)));

    for (size_t i = 0; i < kSamples; ++i) {
      const bool nearOverflow = std::isfinite(z[i]) && z[i] > std::numeric_limits<T>::max() / 2;
      ASSERT_LE(errorInUlps(z[i], function.exact(x[i], y[i])),
                nearOverflow ? kUlpsNearOverflow : ulps)
          << fmt::format("{}: x = {}, y = {} gives {}", target->name()->str(), x[i], y[i], z[i]);
    }
  }
}

class Math : public testing::TestWithParam<Function> {};

TEST_P(Math, IsAccurateInF32) { expectAccuracy<float>(GetParam(), "f32", GetParam().ulps); }

TEST_P(Math, IsAccurateInF64) { expectAccuracy<double>(GetParam(), "f64", kF64Ulps); }

INSTANTIATE_TEST_SUITE_P(Functions, Math, testing::ValuesIn(kFunctions),
                         [](const auto& info) { return info.param.name; });

} // namespace
} // namespace tb
