#pragma once

#include "runtime/comm/communicator.h"
#include "runtime/report/log.h"

#include <span>
#include <string>

namespace tb::runtime {

/// Writes to the log file what it takes to repeat a launch: the versions, the command as a shell
/// would take it, and every host. All ranks call it.
void recordLaunch(std::span<const std::string> command, Communicator& communicator, Log& log);

} // namespace tb::runtime
