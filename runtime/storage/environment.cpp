#include "runtime/storage/environment.h"

#include "runtime/storage/url.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace tb::runtime::storage {

std::string firstVariable(std::initializer_list<const char*> names) {
  constexpr const char* kBlanks = " \t\r\n";
  for (const char* name : names) {
    const char* text = std::getenv(name);
    std::string value = text == nullptr ? "" : text;
    value.erase(0, value.find_first_not_of(kBlanks));
    value.erase(value.find_last_not_of(kBlanks) + 1);
    if (std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c) != 0; }))
      throw Error("{} holds a line break or another control character", name);
    if (!value.empty())
      return value;
  }
  return {};
}

std::string endpointVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    std::string url = firstVariable({name});
    if (url.empty())
      continue;
    if (url.find_first_of("@?#") != std::string::npos || originOf(url).empty())
      throw Error("{} must be like https://host or http://host:port, with no user or password",
                  name);
    url.erase(url.find_last_not_of('/') + 1);
    return url;
  }
  return {};
}

} // namespace tb::runtime::storage
