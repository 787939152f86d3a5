// What a profile holds.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tb::runtime {

enum class Activity : uint8_t {
  Compute,
  /// What sums over the ranks take beyond the compute that they overlap.
  Communication,
  /// Waiting for a batch, and handing it to the device.
  Input,
  /// A whole update, which the other activities lie within.
  Step,
};

/// Seconds on a steady clock, whose origin means nothing.
inline double profileClock() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct TimeSpan {
  double start;
  double seconds;
};

/// The totals, since the profile began, of a step of an entry point or a section of the host's
/// work.
struct ProfileRow {
  /// A timeline of more calls would only repeat itself, and grow without end.
  static constexpr size_t kTracedCalls = 20;

  /// Empty for a section.
  std::string entry;
  /// The kernel, or a word for anything else.
  std::string name;
  /// FILE:LINE, where it is known.
  std::string location;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;
  /// The size of the operands and results.
  double bytes = 0;
  std::string layer;
  Activity activity = Activity::Compute;
  /// Evaluations between the steps of training, for one, are not.
  bool isWithinSteps = false;
  /// The first calls.
  std::vector<TimeSpan> traced;

  void addCall(TimeSpan call) {
    ++calls;
    seconds += call.seconds;
    if (traced.size() < kTracedCalls)
      traced.push_back(call);
  }
};

} // namespace tb::runtime
