// Parses Python's pickles, of protocols 2 to 5, into a description of what Python would build. A
// call is only written down, so nothing that a file names is ever run.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tb::runtime {

class Pickle {
public:
  /// An object's place among all those of the pickle. Objects may form cycles.
  using Id = uint32_t;

  enum class Kind : uint8_t {
    /// None, a real number or an integer of more than 64 bits.
    Other,
    /// Booleans too.
    Integer,
    /// Python 2's strings too.
    Bytes,
    /// In UTF-8.
    Text,
    /// A list or a tuple.
    Sequence,
    /// Its items are keys and values in turn.
    Dictionary,
    /// A function or a class. Its items are the names of its module and of itself.
    Global,
    /// Its items are a Global, a Sequence of arguments, and any states that are set afterwards.
    Call,
  };

  struct Object {
    Kind kind = Kind::Other;
    int64_t integer = 0;
    std::string_view bytes;
    std::vector<Id> items;
  };

  /// `bytes` must outlive it. Errors give the offset, and not the file.
  explicit Pickle(std::span<const std::byte> bytes);

  const Object& root() const { return objects_[root_]; }
  const Object& operator[](Id id) const { return objects_[id]; }
  std::span<const Object> objects() const { return objects_; }

private:
  std::vector<Object> objects_;
  Id root_;
};

} // namespace tb::runtime
