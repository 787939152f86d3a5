#pragma once

#include "runtime/support/error.h"

namespace tb::runtime {

/// A system call on a file has failed, which says nothing of what the file holds.
class SystemError : public Error {
public:
  using Error::Error;
};

} // namespace tb::runtime
