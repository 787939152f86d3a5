#pragma once

#include "runtime/storage/retry.h"

#include <filesystem>
#include <string>

namespace tb::runtime::storage {

/// Returns the cache's copy of the file at hf://OWNER/NAME[@REVISION][/FILE], which is fetched from
/// the Hugging Face Hub, or from HF_ENDPOINT, unless that version of it is there.
std::filesystem::path fetchFromHub(const std::string& url, const std::filesystem::path& cache,
                                   const Patience& patience);

} // namespace tb::runtime::storage
