#include "runtime/artifact/turns.h"

namespace tb::runtime {
namespace {

schema::Span sliceAt(const schema::Span& first, uint64_t turn) {
  return {first.offset() + turn * first.bytes(), first.bytes()};
}

void unroll(const schema::Entry& entry, uint32_t begin, uint32_t end, uint64_t number,
            uint32_t ranks, std::vector<Turn>& turns) {
  for (uint32_t next = begin; next < end;) {
    const schema::Step* step = entry.steps()->Get(next++);
    const schema::Repeat* loop = step->action_as_Repeat();
    if (loop == nullptr) {
      turns.push_back({step, number});
      continue;
    }
    const uint32_t length = loop->over_ranks() ? ranks : loop->turns();
    for (uint32_t count = 0; count < length; ++count)
      unroll(entry, next, next + loop->steps(), loop->reverse() ? length - 1 - count : count, ranks,
             turns);
    next += loop->steps();
  }
}

} // namespace

std::vector<schema::Span> Turn::arguments() const {
  const schema::Launch& launch = *step->action_as_Launch();
  std::vector<schema::Span> spans;
  for (const schema::Span* argument : *launch.arguments())
    spans.push_back(*argument);
  if (launch.slices() != nullptr)
    for (const uint32_t position : *launch.slices())
      spans[position] = sliceAt(*launch.arguments()->Get(position), number);
  return spans;
}

schema::Span Turn::source() const {
  const schema::Copy& copy = *step->action_as_Copy();
  return sliceAt(*copy.source(), copy.source_is_slice() ? number : 0);
}

schema::Span Turn::destination() const {
  const schema::Copy& copy = *step->action_as_Copy();
  return sliceAt(*copy.destination(), copy.destination_is_slice() ? number : 0);
}

std::vector<Turn> turnsOf(const schema::Entry& entry, uint32_t ranks) {
  std::vector<Turn> turns;
  unroll(entry, 0, entry.steps()->size(), 0, ranks, turns);
  return turns;
}

} // namespace tb::runtime
