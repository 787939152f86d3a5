#pragma once

#include "runtime/support/error.h"

#include <functional>
#include <stop_token>
#include <string_view>

namespace tb::runtime {
class Log;
} // namespace tb::runtime

namespace tb::runtime::storage {

/// A failure that may pass, such as a lost connection, a busy server or a damaged body.
class PassingError : public Error {
public:
  using Error::Error;

  /// The attempt got somewhere, and the next goes on from there, so it does not count.
  bool madeProgress = false;
};

/// How a thread goes about its transfers.
struct Patience {
  /// The waits between so many add up to about half a minute.
  static constexpr int kUsualAttempts = 8;

  Log& log;
  /// Ends transfers, and the waits between them, with an error.
  std::stop_token stop;
  int attempts = kUsualAttempts;

  /// Calls `attempt` until it throws no PassingError, with longer and longer waits between.
  /// What ends it is thrown as "cannot ACTION: CAUSE".
  void retry(std::string_view action, const std::function<void()>& attempt) const;
};

} // namespace tb::runtime::storage
