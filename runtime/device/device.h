#pragma once

#include "runtime/artifact/turns.h"
#include "runtime/artifact/variable.h"
#include "runtime/device/profile.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tb::runtime {

/// A program loaded where it can run. This is all that the training loop knows of the hardware:
/// variables may lie in memory that the host cannot address, so they are only ever copied.
///
/// Calls take effect in order. A device may return from `write` and `run` before the work is
/// done; `read` waits for it.
class Device {
public:
  virtual ~Device() = default;

  /// The kind of device, as `--device` spells it.
  virtual std::string_view kind() const = 0;
  virtual const schema::Target& target() const = 0;

  /// What a report should say of the hardware and its libraries, as names and values.
  virtual std::vector<std::pair<std::string, std::string>> facts() const { return {}; }

  /// `bytes` must have exactly the variable's size.
  void write(const Variable& variable, std::span<const std::byte> bytes);
  void read(const Variable& variable, std::span<std::byte> bytes);

  /// The same for any part of the arena.
  virtual void writeAt(uint64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void readAt(uint64_t offset, std::span<std::byte> bytes) = 0;

  /// Whether `prefetch` does anything.
  virtual bool prefetches() const { return false; }

  /// A hint that the variable's next `write` will be of `bytes`, which can start on their way while
  /// the device works. They must stay as they are until that write, even if it is of others.
  virtual void prefetch(const Variable& variable, std::span<const std::byte> bytes) {}

  /// Runs an entry point. All ranks run the same ones in the same order.
  virtual void run(std::string_view entry) = 0;

  /// Runs one of the target's launches or copies, whatever other ranks do. See `Stepper`.
  virtual void runStep(const Turn& turn) = 0;

  /// What it has sent to other ranks so far by its own means, and not through `Collectives`.
  virtual uint64_t bytesSent() const { return 0; }

  /// Starts to time every step of an entry point and every `Section`, from zero.
  void startProfile();
  std::vector<ProfileRow> profile() const;

protected:
  bool isProfiling() const { return profiling_; }

  /// Counts a call of the step that `label` stands for, which must outlive the profile.
  void record(const ProfileRow& label, TimeSpan call);

  /// Name the time between them for outside tools.
  virtual void beginRange(const char* name) {}
  virtual void endRange() {}

private:
  friend class Section;

  bool profiling_ = false;
  bool isInStep_ = false;
  /// In the order of their first calls.
  std::vector<ProfileRow> rows_;
  std::map<std::pair<const ProfileRow*, bool>, size_t> rowOf_;
};

/// Where `variable` lies in the target's arena. Throws unless it takes `bytes`.
uint64_t offsetOf(const schema::Target& target, const Variable& variable, size_t bytes);

std::vector<std::byte> readBytes(Device& device, const Variable& variable);
std::vector<std::byte> readBytes(Device& device, const schema::Span& span);

/// Reads or writes a variable of any type as doubles.
std::vector<double> readNumbers(Device& device, const Variable& variable);
void writeNumbers(Device& device, const Variable& variable, std::span<const double> numbers);

/// `T` must be the C++ type of the variable's one element.
template <typename T>
T readScalar(Device& device, const Variable& variable) {
  T value{};
  device.read(variable, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

template <typename T>
void writeScalar(Device& device, const Variable& variable, T value) {
  device.write(variable, std::as_bytes(std::span(&value, 1)));
}

} // namespace tb::runtime
