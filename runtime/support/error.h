#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace tb::runtime {

/// A failure that the user can act on. Its text is the one message that the program prints.
class Error : public std::runtime_error {
public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

} // namespace tb::runtime
