#pragma once

#include "runtime/comm/communicator.h"
#include "runtime/comm/mpi_channel.h"

#include <map>
#include <string>

namespace tb::runtime {

/// Ends a job with one message, however many ranks fail.
///
/// A rank that fails sends its cause to a reporter and waits to be ended. Ranks look for causes
/// whenever they drive MPI. After the first, a rank listens a moment longer, reports, and aborts
/// the job.
class MpiFailures {
public:
  explicit MpiFailures(FailureReporter report) : report_(std::move(report)) {}

  /// Does not return if another rank has sent its cause here.
  void poll();

  /// The reporter is rank 0, unless that is known to be stuck.
  [[noreturn]] void fail(const std::string& cause, int reporter);

private:
  void receiveCauses();
  [[noreturn]] void conclude();
  [[noreturn]] void abortJob();

  MpiChannel channel_;
  FailureReporter report_;
  /// By rank.
  std::map<int, std::string> causes_;
};

} // namespace tb::runtime
