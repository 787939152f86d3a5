// Names for stretches of the host's time, which Nsight Systems shows beside the GPU's work. They
// cost next to nothing unless such a tool is attached.

#pragma once

namespace tb::runtime::cuda {

/// Ranges nest.
void pushRange(const char* name);
void popRange();

class ScopedRange {
public:
  explicit ScopedRange(const char* name) { pushRange(name); }
  ScopedRange(const ScopedRange&) = delete;
  ScopedRange& operator=(const ScopedRange&) = delete;
  ~ScopedRange() { popRange(); }
};

} // namespace tb::runtime::cuda
