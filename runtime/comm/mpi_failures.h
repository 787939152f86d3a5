#pragma once

#include "runtime/comm/communicator.h"
#include "runtime/comm/mpi_channel.h"

#include <map>
#include <string>

namespace tb::runtime {

/// Ends a job with one message, however many ranks fail.
///
/// A rank that fails sends its cause to rank 0 and waits to be ended. Rank 0 looks for causes
/// whenever it drives MPI. After the first it listens a moment longer, reports, and aborts the job.
class MpiFailures {
public:
  explicit MpiFailures(FailureReporter report) : report_(std::move(report)) {}

  /// Does not return if this is rank 0 and another rank has failed.
  void poll();

  [[noreturn]] void fail(const std::string& cause);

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
