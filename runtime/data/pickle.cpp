// The instructions are those that Python's `pickletools` describes.

#include "runtime/data/pickle.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <unordered_map>

namespace tb::runtime {
namespace {

using Id = Pickle::Id;
using Object = Pickle::Object;
using enum Pickle::Kind;

/// One of CIFAR-10's files has under 100,000.
constexpr int64_t kMaxInstructions = 4'000'000;

enum class Code : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Bytes4 = 'B',
  Bytes1 = 'C',
  Float = 'G',
  Integer4 = 'J',
  Unsigned1 = 'K',
  Unsigned2 = 'M',
  None = 'N',
  Reduce = 'R',
  String4 = 'T',
  String1 = 'U',
  Text4 = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  NamedGlobal = 'c',
  Appends = 'e',
  Get1 = 'h',
  Get4 = 'j',
  Put1 = 'q',
  Put4 = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDictionary = '}',
  Protocol = 0x80,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  True = 0x88,
  False = 0x89,
  Long1 = 0x8A,
  Text1 = 0x8C,
  Text8 = 0x8D,
  Bytes8 = 0x8E,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

class Machine {
public:
  Machine(std::span<const std::byte> bytes, std::vector<Object>& objects)
      : text_(reinterpret_cast<const char*>(bytes.data()), bytes.size()), objects_(objects) {}

  Id run() {
    if (text_.size() < 2 || read<Code>() != Code::Protocol || text_[1] < 2 || text_[1] > 5)
      throw Error("it is not a pickle of protocols 2 to 5");
    take(1);
    for (int64_t count = 0; count < kMaxInstructions; ++count) {
      start_ = next_;
      const auto code = read<Code>();
      if (code == Code::Stop)
        return pop(1).front();
      execute(code);
    }
    throw Error("it is over the limit of {} instructions", kMaxInstructions);
  }

private:
  void execute(Code code) {
    switch (code) {
    case Code::None:
      return push({});
    case Code::Float:
      return push({.bytes = take(sizeof(double))});
    case Code::True:
    case Code::False:
      return push({Integer, code == Code::True ? 1 : 0});
    case Code::Unsigned1:
      return push({Integer, read<uint8_t>()});
    case Code::Unsigned2:
      return push({Integer, read<uint16_t>()});
    case Code::Integer4:
      return push({Integer, read<int32_t>()});
    case Code::Long1:
      return pushLong(take(read<uint8_t>()));
    case Code::String1:
    case Code::Bytes1:
      return pushString<uint8_t>(Bytes);
    case Code::String4:
    case Code::Bytes4:
      return pushString<uint32_t>(Bytes);
    case Code::Bytes8:
    case Code::ByteArray8:
      return pushString<uint64_t>(Bytes);
    case Code::Text1:
      return pushString<uint8_t>(Text);
    case Code::Text4:
      return pushString<uint32_t>(Text);
    case Code::Text8:
      return pushString<uint64_t>(Text);
    case Code::EmptyList:
    case Code::EmptyTuple:
      return join(Sequence, 0);
    case Code::Tuple1:
      return join(Sequence, 1);
    case Code::Tuple2:
      return join(Sequence, 2);
    case Code::Tuple3:
      return join(Sequence, 3);
    case Code::Tuple:
      return join(Sequence, countSinceMark());
    case Code::EmptyDictionary:
      return join(Dictionary, 0);
    case Code::Append:
      return extend(Sequence, 1);
    case Code::Appends:
      return extend(Sequence, countSinceMark());
    case Code::SetItem:
      return extend(Dictionary, 2);
    case Code::SetItems:
      return extend(Dictionary, countSinceMark());
    case Code::NamedGlobal:
      pushLine();
      pushLine();
      [[fallthrough]];
    case Code::StackGlobal:
      return join(Global, 2);
    case Code::Reduce:
      return join(Call, 2);
    case Code::Build:
      return extend(Call, 1);
    case Code::Mark:
      return marks_.push_back(stack_.size());
    case Code::Put1:
      return remember(read<uint8_t>());
    case Code::Put4:
      return remember(read<uint32_t>());
    case Code::Memoize:
      return remember(memo_.size());
    case Code::Get1:
      return recall(read<uint8_t>());
    case Code::Get4:
      return recall(read<uint32_t>());
    case Code::Frame:
      take(sizeof(uint64_t));
      return;
    default:
      throw Error("byte {} is the instruction {:#04x}, which plain data has no use for", start_,
                  static_cast<int>(code));
    }
  }

  void require(bool holds) const {
    if (!holds)
      throw Error("it is damaged at byte {}", start_);
  }

  std::string_view take(size_t count) {
    if (count > text_.size() - next_)
      throw Error("it is truncated");
    next_ += count;
    return text_.substr(next_ - count, count);
  }

  template <typename T>
  T read() {
    std::array<char, sizeof(T)> bytes{};
    std::ranges::copy(take(bytes.size()), bytes.begin());
    return std::bit_cast<T>(bytes);
  }

  void push(Object object) {
    stack_.push_back(static_cast<Id>(objects_.size()));
    objects_.push_back(std::move(object));
  }

  template <typename Length>
  void pushString(Pickle::Kind kind) {
    push({.kind = kind, .bytes = take(read<Length>())});
  }

  void pushLine() {
    push({.kind = Text, .bytes = take(text_.substr(next_).find('\n'))});
    take(1);
  }

  /// The bytes are in two's complement, the lowest first.
  void pushLong(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t))
      return push({});
    int64_t value = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push({Integer, value});
  }

  std::vector<Id> pop(size_t count) {
    require(count <= stack_.size());
    std::vector<Id> ids(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return ids;
  }

  size_t countSinceMark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void join(Pickle::Kind kind, size_t count) { push({.kind = kind, .items = pop(count)}); }

  /// Moves the top of the stack into the object below.
  void extend(Pickle::Kind kind, size_t count) {
    const std::vector<Id> ids = pop(count);
    require(!stack_.empty() && (kind != Dictionary || count % 2 == 0));
    Object& object = objects_[stack_.back()];
    // Python also fills the result of a call, such as an OrderedDict, which its name then betrays.
    require(object.kind == kind || object.kind == Call);
    object.items.insert(object.items.end(), ids.begin(), ids.end());
  }

  void remember(size_t key) {
    require(!stack_.empty());
    memo_[key] = stack_.back();
  }

  void recall(size_t key) {
    require(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  std::string_view text_;
  std::vector<Object>& objects_;
  size_t next_ = 0;
  /// Of the present instruction.
  size_t start_ = 0;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<size_t, Id> memo_;
};

} // namespace

Pickle::Pickle(std::span<const std::byte> bytes) : root_(Machine(bytes, objects_).run()) {}

} // namespace tb::runtime
