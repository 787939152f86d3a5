#pragma once

#include "runtime/comm/communicator.h"

namespace tb::runtime {

/// Starts MPI, which a process can do only once.
std::unique_ptr<Communicator> connectWithMpi(FailureReporter report);

} // namespace tb::runtime
