// Prints the most f32 operations a second that some threads reach in a loop of multiply-adds, on
// the widest vectors of this CPU. tools/bench gives speeds as a share of it.

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

/// Enough independent sums for two units with a latency of five, and they fit in 16 registers.
constexpr int kSums = 12;
/// About a tenth of a second, and the best of several is taken: other work only ever slows it.
constexpr int64_t kIterations = 40'000'000;
constexpr int kTrials = 5;

template <typename Vector>
[[gnu::always_inline]] inline void multiplyAdd() {
  // Volatile, so that the loop can be neither folded nor dropped.
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kSums> sums{};
  for (Vector& sum : sums)
    sum += opaque;
  for (int64_t iteration = 0; iteration < kIterations; ++iteration) {
#pragma GCC unroll kSums
    for (Vector& sum : sums)
      sum = sum * factor + factor;
  }
  for (const Vector& sum : sums)
    for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane)
      opaque = sum[lane];
}

[[gnu::target("avx2,fma")]] void multiplyAddAvx2() { multiplyAdd<Floats8>(); }
[[gnu::target("avx512f"), clang::min_vector_width(512)]] void multiplyAddAvx512() {
  multiplyAdd<Floats16>();
}

double secondsOf(void (*loop)(), int threads) {
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> workers(threads);
    for (std::jthread& worker : workers)
      worker = std::jthread(loop);
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace

int main(int argc, char** argv) {
  const std::string_view argument = argc == 2 ? argv[1] : "";
  int threads = 0;
  if (std::from_chars(argument.begin(), argument.end(), threads).ptr != argument.end() ||
      threads < 1) {
    std::cerr << "usage: fma-peak THREADS\n";
    return 1;
  }
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    std::cerr << "fma-peak: error: this CPU has no AVX2 with FMA\n";
    return 1;
  }
  const bool isWide = __builtin_cpu_supports("avx512f");
  const double lanes = isWide ? 16 : 8;
  double peak = 0;
  for (int trial = 0; trial < kTrials; ++trial)
    peak = std::max(peak, 2 * lanes * kSums * kIterations * threads /
                              secondsOf(isWide ? multiplyAddAvx512 : multiplyAddAvx2, threads));
  std::cout << peak << '\n';
}
