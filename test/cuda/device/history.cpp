#include "test/cuda/device/history.h"

#include "test/cuda/device/call.h"

namespace tb::stand_in {
namespace {

void requireOrder(const Stamp& earlier, const Clock& before, const char* does, const char* did) {
  if (before[earlier.lane] < earlier.tick)
    breach(CUDA_ERROR_LAUNCH_FAILED, "missing dependency: it ", does, " bytes that ", *earlier.name,
           " ", did, " on another stream, and nothing orders the two");
}

} // namespace

History::Segments::iterator History::splitAt(Address address) {
  auto above = segments_.upper_bound(address);
  return segments_.try_emplace(above, address, std::prev(above)->second);
}

void History::record(const Stamp& stamp, const Clock& before, const Effects& effects) {
  Clock known = before;
  known.raise(stamp.lane, stamp.tick);

  for (Range range : effects.reads) {
    for (auto at = splitAt(range.begin), end = splitAt(range.end()); at != end; ++at) {
      Segment& segment = at->second;
      requireOrder(segment.writer, known, "reads", "writes");
      std::erase_if(segment.readers, [&](const Stamp& other) { return other.lane == stamp.lane; });
      segment.readers.push_back(stamp);
    }
  }
  for (Range range : effects.writes) {
    auto first = splitAt(range.begin);
    auto end = splitAt(range.end());
    for (auto at = first; at != end; ++at) {
      requireOrder(at->second.writer, known, "writes", "writes");
      for (const Stamp& reader : at->second.readers)
        requireOrder(reader, known, "writes", "reads");
    }
    segments_.erase(first, end);
    segments_[range.begin] = {stamp, {}};
  }
}

} // namespace tb::stand_in
