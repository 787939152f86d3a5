// Reads what the driver needs to know from PTX or a cubin. The code itself is never run.

#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tb::stand_in {

struct Entry {
  size_t parameters = 0;
  uint32_t maxThreads = 1024;
};
using Entries = std::map<std::string, Entry>;

/// Each fails if the device or its driver could not run the image.
Entries readPtx(const char* image);
Entries readCubin(const char* image);

} // namespace tb::stand_in
