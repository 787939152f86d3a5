#include "runtime/comm/addition.h"

#include "runtime/device/element_type.h"

namespace tb::runtime {
namespace {

template <typename T>
[[gnu::always_inline]] inline void add(std::span<std::byte> sums, const std::byte* terms) {
  for (size_t i = 0; i < sums.size() / sizeof(T); ++i)
    reinterpret_cast<T*>(sums.data())[i] += reinterpret_cast<const T*>(terms)[i];
}

/// Every CPU with AVX2 has these conversions. Without them each would be a call.
[[gnu::target("avx,f16c")]] void addHalves(std::span<std::byte> sums, const std::byte* terms) {
  add<_Float16>(sums, terms);
}

} // namespace

void addElements(schema::DType dtype, std::span<std::byte> sums, const std::byte* terms) {
  if (dtype == schema::DType::F16)
    addHalves(sums, terms);
  else
    withElementType(dtype, [&]<typename T>() { add<T>(sums, terms); });
}

} // namespace tb::runtime
