#include "runtime/device/device.h"

#include "runtime/device/element_type.h"

namespace tb::runtime {

std::vector<std::byte> readBytes(Device& device, const Variable& variable) {
  std::vector<std::byte> bytes(variable.bytes());
  device.read(variable, bytes);
  return bytes;
}

std::vector<double> readNumbers(Device& device, const Variable& variable) {
  return withElementType(variable.dtype, [&]<typename T>() {
    std::vector<T> values(variable.elements());
    device.read(variable, std::as_writable_bytes(std::span(values)));
    return std::vector<double>(values.begin(), values.end());
  });
}

void writeNumbers(Device& device, const Variable& variable, std::span<const double> numbers) {
  withElementType(variable.dtype, [&]<typename T>() {
    const std::vector<T> values(numbers.begin(), numbers.end());
    device.write(variable, std::as_bytes(std::span(values)));
  });
}

} // namespace tb::runtime
