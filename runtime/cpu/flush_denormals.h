#pragma once

#include <pmmintrin.h>

namespace tb::runtime {

/// While one lives, its thread reads and writes denormal numbers as zero. Decayed weights and
/// momentum drift into that range, where some CPUs are many times slower.
class FlushDenormals {
public:
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(saved_); }

private:
  unsigned saved_ = _mm_getcsr();
};

} // namespace tb::runtime
