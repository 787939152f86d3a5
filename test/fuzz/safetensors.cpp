// Fuzzes the safetensors reader, and the data set that is made of such a file.
//
// An input is a header, a NUL and the tensors' bytes, so that a mutation need not also mend the
// header's length. One that starts with a NUL is the rest of a file as it is.

#include "runtime/support/safetensors.h"

#include "test/fuzz/datasets.h"
#include "test/fuzz/target.h"

#include <algorithm>

namespace tb::fuzz {
namespace {

using namespace runtime;

std::string fileOf(std::string_view input) {
  if (input.starts_with('\0'))
    return std::string(input.substr(1));
  const uint64_t length = std::min(input.find('\0'), input.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length)
      .append(input.substr(0, length))
      .append(input.substr(std::min(length + 1, input.size())));
}

void convertAll(const TensorView& tensor) {
  using enum ElementType;
  for (const ElementType type : {Bool, I32, I64, F32, F64}) {
    std::vector<std::byte> values(tensor.bytes.size() / elementBytes(tensor.type) *
                                  elementBytes(type));
    std::ignore = convertElements(tensor.type, tensor.bytes, type, values);
  }
}

} // namespace

std::vector<std::string> seeds() {
  using enum ElementType;
  const std::vector<std::byte> zeros(64);
  const auto tensor = [&](ElementType type, const std::vector<int64_t>& shape, size_t elements) {
    return TensorView{type, shape, std::span(zeros).first(elements * elementBytes(type))};
  };
  std::vector<std::string> result;
  for (const auto& [real, integer] : {std::pair(F32, I64), {F16, U8}, {BF16, I16}, {F64, U64}}) {
    writeSafetensors(scratch() / "seed",
                     {{"x", tensor(real, {2, 3}, 6)},
                      {"y", tensor(integer, {2}, 2)},
                      {"empty", tensor(Bool, {0, 5}, 0)}},
                     {{"format", "p\"t\u00E9"}});
    const std::string file = contentsOf(scratch() / "seed");
    const size_t length = static_cast<uint8_t>(file[0]) | static_cast<uint8_t>(file[1]) << 8;
    result.push_back('\0' + file);
    result.push_back(file.substr(sizeof(uint64_t)).insert(length, 1, '\0'));
  }
  return result;
}

void parse(std::string_view input) {
  const SafetensorsFile file(writeScratch("data.safetensors", fileOf(input)));
  for (const auto& [name, tensor] : file.tensors())
    convertAll(tensor);
  readAll(file.path(), {Purpose::Train,
                        1,
                        {{"x", ElementType::F32, {3}}, {"y", ElementType::I32, {}, 10}},
                        {{"tensors"}}});
}

} // namespace tb::fuzz
