#include "runtime/cuda/sums.h"

#include "runtime/artifact/variable.h"

#include <algorithm>

namespace tb::runtime::cuda {

std::vector<schema::Span> listSpans(const flatbuffers::Vector<const schema::Span*>& spans) {
  std::vector<schema::Span> list;
  for (const schema::Span* span : spans)
    list.push_back(*span);
  return list;
}

std::vector<schema::Span> mergeSpans(std::vector<schema::Span> spans) {
  std::erase_if(spans, [](const schema::Span& span) { return span.bytes() == 0; });
  std::ranges::sort(spans, {}, &schema::Span::offset);
  std::vector<schema::Span> merged;
  for (const schema::Span& span : spans) {
    // No other tensor can start in a gap that is shorter than the alignment.
    if (merged.empty() ||
        span.offset() >= merged.back().offset() + merged.back().bytes() + kGpuAlignment) {
      merged.push_back(span);
    } else {
      const uint64_t start = merged.back().offset();
      merged.back() = {start, span.offset() + span.bytes() - start};
    }
  }
  return merged;
}

std::vector<schema::Span> mergeSpans(const schema::AllReduceStart& start) {
  return mergeSpans(listSpans(*start.spans()));
}

} // namespace tb::runtime::cuda
