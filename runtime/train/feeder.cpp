#include "runtime/train/feeder.h"

namespace tb::runtime {

void Feeder::feed() {
  if (failure_)
    std::rethrow_exception(failure_);
  const Batch* batch = std::exchange(ahead_, nullptr);
  session_.feed(batch != nullptr ? *batch : *loader_.next());
}

void Feeder::lookAhead() {
  if (!session_.device.prefetches())
    return;
  try {
    ahead_ = loader_.next();
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (ahead_ != nullptr)
    session_.prefetch(*ahead_);
}

} // namespace tb::runtime
