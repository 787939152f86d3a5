#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tb::runtime {

/// The signature of a phase, as the schema gives it.
using PhaseFunction = void (*)(void* const* arguments, int64_t task, void* scratch,
                               void* workspace);

/// A target's machine code, loaded from memory: no file is written.
class KernelLibrary {
public:
  explicit KernelLibrary(std::span<const uint8_t> sharedObject);
  KernelLibrary(const KernelLibrary&) = delete;
  KernelLibrary& operator=(const KernelLibrary&) = delete;
  ~KernelLibrary();

  /// Throws if the code has no such symbol.
  PhaseFunction function(const std::string& symbol) const;

private:
  /// Stays open: the loader knows a library by its path, which holds this number.
  int descriptor_;
  void* handle_;
};

} // namespace tb::runtime
