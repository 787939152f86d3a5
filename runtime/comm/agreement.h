#pragma once

#include "runtime/comm/communicator.h"

#include <span>
#include <string>

namespace tb::runtime {

/// Something that must be the same on every rank, such as {"--seed", "7"}.
struct SharedFact {
  std::string name;
  std::string value;
};

/// Throws on the ranks whose facts differ from rank 0's, and names the first that does. No rank
/// returns unless all agree.
void checkAgreement(Communicator& communicator, std::span<const SharedFact> facts);

/// Gives every rank the answer of rank 0.
bool rootSays(Communicator& communicator, bool answer);

} // namespace tb::runtime
