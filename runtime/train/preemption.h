// SIGTERM, SIGUSR1 and SIGINT ask a job to stop in a way that the same command can take up.

#pragma once

namespace tb::runtime {

class Communicator;

/// The status of a job that was asked to stop: EX_TEMPFAIL, which means "try again".
inline constexpr int kPreemptedStatus = 75;

/// From now on the signals end the process at once with that status, as there is nothing to save.
void catchStopSignals();

/// From now on they only make a request, which the caller must poll. A second SIGINT still ends the
/// process at once.
void deferStopSignals();

/// Makes the same request. Any thread may call it.
void requestStop();

/// Whether this rank has had one.
bool stopIsRequested();

/// Whether any rank has. All ranks call it together, and get the same answer.
bool anyRankMustStop(Communicator& communicator);

} // namespace tb::runtime
