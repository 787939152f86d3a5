#include "runtime/comm/agreement.h"

#include "runtime/support/error.h"

#include <algorithm>

namespace tb::runtime {

void checkAgreement(Communicator& communicator, std::span<const SharedFact> facts) {
  std::vector<char> values;
  for (const SharedFact& fact : facts)
    values.insert(values.end(), fact.value.c_str(), fact.value.c_str() + fact.value.size() + 1);
  broadcastVector(communicator, values);

  auto next = values.begin();
  for (const SharedFact& fact : facts) {
    const auto end = std::find(next, values.end(), '\0');
    if (const std::string first(next, end); first != fact.value)
      throw Error("{} is {} here, but {} on rank 0; it must be the same on all ranks", fact.name,
                  fact.value, first);
    next = end == values.end() ? end : end + 1;
  }
  communicator.barrier();
}

bool rootSays(Communicator& communicator, bool answer) {
  communicator.broadcast(std::as_writable_bytes(std::span(&answer, 1)));
  return answer;
}

} // namespace tb::runtime
