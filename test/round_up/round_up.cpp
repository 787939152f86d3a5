// Preloaded into one rank, this makes its arithmetic differ from the others', as a faulty host's
// would.

#include <cfenv>

namespace {

[[gnu::constructor]] void roundUp() { std::fesetround(FE_UPWARD); }

} // namespace
