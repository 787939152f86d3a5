#pragma once

#include "runtime/comm/communicator.h"

namespace tb::runtime {

/// Starts MPI, which a process can do only once.
std::unique_ptr<Communicator> connectWithMpi(FailureReporter report);

/// Such as "Open MPI v4.1.4". It does not start MPI.
std::string mpiVersion();

} // namespace tb::runtime
