#pragma once

#include "runtime/artifact/schema_generated.h"

#include <vector>

namespace tb::runtime {

/// Whether an update has one batch on each rank, or several.
enum class Batches : uint8_t { One, Several };

/// The entry points that a run may call. A device readies no others, since each one's sums and
/// graph take memory.
inline std::vector<const schema::Entry*> entriesInUse(const schema::Target& target,
                                                      Batches batches) {
  std::vector<const schema::Entry*> entries;
  for (const schema::Entry* entry : *target.entries()) {
    const std::string_view name = entry->name()->string_view();
    if (batches == Batches::One ? !name.starts_with("accumulate") : name != "gradient")
      entries.push_back(entry);
  }
  return entries;
}

} // namespace tb::runtime
