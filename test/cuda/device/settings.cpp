#include "test/cuda/device/settings.h"

#include "test/cuda/device/call.h"

#include <charconv>
#include <cstdlib>
#include <numeric>

namespace tb::stand_in {
namespace {

std::optional<int64_t> parseCount(const std::string& digits) {
  int64_t value = 0;
  const char* end = digits.data() + digits.size();
  auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end || value < 0)
    return std::nullopt;
  return value;
}

} // namespace

std::string setting(const char* name) {
  const char* value = std::getenv((std::string("TB_STANDIN_") + name).c_str());
  return value ? value : "";
}

int64_t setting(const char* name, int64_t fallback) {
  std::string digits = setting(name);
  if (digits.empty())
    return fallback;
  std::optional<int64_t> value = parseCount(digits);
  require(value.has_value(), "TB_STANDIN_", name, " is not a number: ", digits);
  return *value;
}

std::vector<int> visibleGpus() {
  std::vector<int> all(setting("GPUS", 8));
  std::iota(all.begin(), all.end(), 0);
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!list)
    return all;

  // As in the real driver, the list ends at its first invalid entry.
  std::vector<int> visible;
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::optional<int64_t> number = parseCount(entry);
    if (!number || *number >= std::ssize(all))
      break;
    visible.push_back(*number);
  }
  return visible;
}

int capability() { return setting("CAPABILITY", 90); }

int driverVersion() { return setting("DRIVER_VERSION", CUDA_VERSION); }

void refuseOldDriver(int status) {
  if (driverVersion() / 1000 < CUDA_VERSION / 1000)
    throw Refusal(status, "the CUDA driver version is insufficient for the CUDA runtime version");
}

std::optional<int64_t> plantedFault(const std::string& prefix) {
  std::string fault = setting("FAULT");
  if (!fault.starts_with(prefix + ":"))
    return std::nullopt;
  std::optional<int64_t> number = parseCount(fault.substr(prefix.size() + 1));
  require(number.has_value(), "TB_STANDIN_FAULT does not end in a number: ", fault);
  return number;
}

} // namespace tb::stand_in
