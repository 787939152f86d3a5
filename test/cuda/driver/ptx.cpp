#include "test/cuda/device/call.h"
#include "test/cuda/device/settings.h"
#include "test/cuda/driver/image.h"

#include <cstdlib>
#include <string_view>

namespace tb::stand_in {
namespace {

/// What follows the first `directive` in `ptx`, or nothing.
std::string_view after(std::string_view ptx, std::string_view directive) {
  size_t at = ptx.find(directive);
  return at == std::string_view::npos ? "" : ptx.substr(at + directive.size());
}

/// As 10 * major + minor.
int readVersion(std::string_view ptx) {
  std::string_view number = after(ptx, ".version ");
  if (number.size() < 3 || number[1] != '.')
    breach(CUDA_ERROR_INVALID_PTX, "the image is neither a cubin nor PTX with a .version");
  return (number[0] - '0') * 10 + (number[2] - '0');
}

void checkTarget(std::string_view ptx) {
  std::string digits(after(ptx, ".target sm_").substr(0, 8));
  char* suffix = nullptr;
  long target = std::strtol(digits.c_str(), &suffix, 10);
  if (target < 75)
    breach(CUDA_ERROR_INVALID_PTX, "the PTX has no .target of sm_75 or later");
  if (target > capability() || (*suffix == 'a' && target != capability()))
    breach(CUDA_ERROR_INVALID_PTX, "the PTX's .target sm_", target, *suffix == 'a' ? "a" : "",
           " cannot run on sm_", capability());
}

/// `header` runs from the entry's name to its body.
Entry readEntry(std::string_view header) {
  Entry entry;
  for (std::string_view rest = header; !(rest = after(rest, ".param ")).empty();)
    ++entry.parameters;
  for (std::string_view directive : {".maxntid ", ".reqntid "})
    if (std::string_view threads = after(header, directive); !threads.empty())
      entry.maxThreads = std::strtoul(std::string(threads).c_str(), nullptr, 10);
  return entry;
}

} // namespace

Entries readPtx(const char* image) {
  std::string_view ptx = image;
  int version = readVersion(ptx);
  // CUDA 11.n reads PTX up to 7.n, 12.n up to about 8.n, and so on.
  int newest = (driverVersion() / 1000 - 4) * 10 + driverVersion() % 1000 / 10;
  if (version > newest)
    throw Refusal(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                  "the PTX's .version is newer than the driver");
  checkTarget(ptx);
  if (ptx.find(".extern .func") != std::string_view::npos)
    breach(CUDA_ERROR_INVALID_PTX, "the PTX calls a function that it does not define");

  size_t maxParameterBytes = version < 81 ? 4352 : 32764;
  Entries entries;
  while (!(ptx = after(ptx, ".entry ")).empty()) {
    std::string name(ptx.substr(0, ptx.find_first_of("( \n")));
    Entry entry = readEntry(ptx.substr(0, ptx.find('{')));
    if (entry.parameters * sizeof(void*) > maxParameterBytes)
      breach(CUDA_ERROR_INVALID_PTX, name, " has over ", maxParameterBytes, " bytes of parameters");
    entries[name] = entry;
  }
  return entries;
}

} // namespace tb::stand_in
