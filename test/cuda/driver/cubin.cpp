#include "test/cuda/device/call.h"
#include "test/cuda/device/settings.h"
#include "test/cuda/driver/image.h"

#include <elf.h>

#include <cstring>
#include <string_view>

namespace tb::stand_in {
namespace {

// A function's section .nv.info.NAME is a list of records. NVIDIA does not document them, so these
// codes were read from the output of ptxas.
constexpr std::string_view kInfoPrefix = ".nv.info.";
constexpr uint8_t kHasPayload = 0x04;
constexpr uint8_t kMaxThreads = 0x05;
constexpr uint8_t kRequiredThreads = 0x10;
constexpr uint8_t kParameter = 0x17;
constexpr uint8_t kLargeParameter = 0x45;

struct Record {
  uint8_t format;
  uint8_t attribute;
  uint16_t payloadBytes;
};

template <typename T>
T load(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

Entry readEntry(const char* at, const char* end) {
  Entry entry;
  while (at < end) {
    auto record = load<Record>(at);
    at += sizeof record;
    if (record.attribute == kParameter || record.attribute == kLargeParameter)
      ++entry.parameters;
    if (record.attribute == kMaxThreads || record.attribute == kRequiredThreads)
      entry.maxThreads = load<uint32_t>(at);
    if (record.format == kHasPayload)
      at += record.payloadBytes;
  }
  return entry;
}

} // namespace

Entries readCubin(const char* image) {
  auto header = load<Elf64_Ehdr>(image);
  if (header.e_machine != EM_CUDA)
    breach(CUDA_ERROR_INVALID_IMAGE, "the image is an ELF file, but not a cubin");
  bool isNewAbi = header.e_ident[EI_ABIVERSION] >= 8;
  int target = (isNewAbi ? header.e_flags >> 8 : header.e_flags) & 0xff;
  if (target / 10 != capability() / 10 || target > capability())
    throw Refusal(CUDA_ERROR_NO_BINARY_FOR_GPU, text("the cubin is for sm_", target));

  auto sectionAt = [&](size_t index) {
    return load<Elf64_Shdr>(image + header.e_shoff + index * header.e_shentsize);
  };
  const char* names = image + sectionAt(header.e_shstrndx).sh_offset;
  Entries entries;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section = sectionAt(index);
    std::string name = names + section.sh_name;
    const char* records = image + section.sh_offset;
    if (name.starts_with(kInfoPrefix))
      entries[name.substr(kInfoPrefix.size())] = readEntry(records, records + section.sh_size);
  }
  return entries;
}

} // namespace tb::stand_in
