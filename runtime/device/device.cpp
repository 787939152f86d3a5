#include "runtime/device/device.h"

#include "runtime/device/element_type.h"
#include "runtime/support/error.h"

namespace tb::runtime {

void Device::startProfile() {
  profiling_ = true;
  rows_.clear();
  rowOf_.clear();
}

std::vector<ProfileRow> Device::profile() const { return rows_; }

void Device::record(const ProfileRow& label, TimeSpan call) {
  const auto [found, isNew] = rowOf_.try_emplace({&label, isInStep_}, rows_.size());
  if (isNew) {
    rows_.push_back(label);
    rows_.back().isWithinSteps = isInStep_;
  }
  ProfileRow& row = rows_[found->second];
  if (!isNew) {
    row.flops += label.flops;
    row.bytes += label.bytes;
  }
  row.addCall(call);
}

void Device::write(const Variable& variable, std::span<const std::byte> bytes) {
  writeAt(offsetOf(target(), variable, bytes.size()), bytes);
}

void Device::read(const Variable& variable, std::span<std::byte> bytes) {
  readAt(offsetOf(target(), variable, bytes.size()), bytes);
}

uint64_t offsetOf(const schema::Target& target, const Variable& variable, size_t bytes) {
  if (bytes != variable.bytes())
    throw Error("variable `{}` is {}, which takes {} bytes, not {}", variable.name, variable.type(),
                variable.bytes(), bytes);
  return target.variable_offsets()->Get(variable.index);
}

std::vector<std::byte> readBytes(Device& device, const schema::Span& span) {
  std::vector<std::byte> bytes(span.bytes());
  device.readAt(span.offset(), bytes);
  return bytes;
}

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
