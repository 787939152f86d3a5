#include "runtime/report/progress.h"

#include "runtime/report/format.h"

#include <algorithm>

namespace tb::runtime {
namespace {

constexpr double kSecondsPerLine = 5;
constexpr double kSecondsPerBar = 0.1;

/// Short, so that the figures too fit in 80 columns.
constexpr size_t kBarColumns = 10;

std::string bar(double fraction) {
  const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * kBarColumns);
  return fmt::format("[{:.<{}}]", std::string(filled, '#'), kBarColumns);
}

} // namespace

bool Progress::lineIsDue() const { return sinceLine_.seconds() >= kSecondsPerLine; }

void Progress::show(const Status& status, bool writeLine) {
  const bool terminal = log_.console() == Console::Terminal;
  if (writeLine) {
    sinceLine_ = {};
    if (terminal)
      log_.record(figures(status));
    else
      log_.info("{}", figures(status));
  }
  if (terminal && (!sinceBar_ || sinceBar_->seconds() >= kSecondsPerBar)) {
    sinceBar_ = Stopwatch();
    log_.showStatus(fmt::format("{} {}", bar(status.fraction), figures(status)));
  }
}

std::string Progress::figures(const Status& status) const {
  std::string text = status.position;
  if (status.loss)
    text += fmt::format("  loss {:#.4g}", *status.loss);
  text += fmt::format("  {} samples/s", formatRate(status.samplesPerSecond));
  if (status.fraction > status.fractionAtStart && status.fraction < 1)
    text += fmt::format("  {} left", formatDuration(sinceStart_.seconds() * (1 - status.fraction) /
                                                    (status.fraction - status.fractionAtStart)));
  return text;
}

} // namespace tb::runtime
