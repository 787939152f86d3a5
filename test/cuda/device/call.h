// How a call into a stand-in is made, and how it fails.

#pragma once

#include <cuda.h>

#include <functional>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>

namespace tb::stand_in {

/// The caller broke a contract. With no message, it is an earlier fault that was already printed.
struct Breach : std::runtime_error {
  Breach(CUresult result, const std::string& message) : runtime_error(message), result(result) {}
  CUresult result;
};

/// A failure that a correct program can meet, such as a lack of memory. Nothing is printed.
struct Refusal : std::runtime_error {
  /// `status` is a code of the library that was called.
  Refusal(int status, const std::string& message) : runtime_error(message), status(status) {}
  int status;
};

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <typename... Parts>
[[noreturn, gnu::cold]] void breach(CUresult result, const Parts&... parts) {
  throw Breach(result, text(parts...));
}

template <typename... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds)
    breach(CUDA_ERROR_INVALID_VALUE, parts...);
}

void printBreach(const std::string& where, const Breach& breach);

/// Guards all state of all the stand-ins.
std::mutex& stateLock();

/// Lets other threads in for a moment. The caller holds the lock.
void yieldLock();

using Body = std::function<void()>;

/// Runs an entry point under the lock, and returns 0 or the status of its failure. A breach gives
/// `breachStatus`, or the driver's code for it if that is 0.
int guard(const char* function, int breachStatus, const Body& body);

inline CUresult driverCall(const char* function, const Body& body) {
  return static_cast<CUresult>(guard(function, 0, body));
}

/// Why this thread's latest failed call failed.
const std::string& lastError();

} // namespace tb::stand_in
