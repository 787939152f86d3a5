#pragma once

#include "test/cuda/device/call.h"

#include <cstdint>
#include <memory>
#include <unordered_map>

namespace tb::stand_in {

/// A number that no other handle of any kind has had.
uintptr_t newHandle();

/// The live objects of type T, by the opaque handles that callers hold. Handles are never reused,
/// so a stale one is always caught. `T::kNoun` names the type in messages.
template <typename T>
class Handles {
public:
  template <typename Handle>
  static void add(Handle* result, std::shared_ptr<T> object) {
    require(result != nullptr, "nowhere to put the new ", T::kNoun);
    *result = reinterpret_cast<Handle>(newHandle());
    table()[*result] = std::move(object);
  }

  static std::shared_ptr<T> get(const void* handle) {
    auto found = table().find(handle);
    if (found == table().end())
      breach(CUDA_ERROR_INVALID_HANDLE, "the ", T::kNoun, " was destroyed or never created");
    return found->second;
  }

  static std::shared_ptr<T> remove(const void* handle) {
    std::shared_ptr<T> object = get(handle);
    table().erase(handle);
    return object;
  }

private:
  using Table = std::unordered_map<const void*, std::shared_ptr<T>>;

  /// Never destroyed, since callers may clean up in their own static destructors.
  static Table& table() {
    static auto* objects = new Table;
    return *objects;
  }
};

} // namespace tb::stand_in
