// Changing a bucket. Every function here retries by itself, and an object appears whole and
// verified or not at all.

#pragma once

#include "runtime/storage/open_file.h"
#include "runtime/storage/s3_client.h"

#include <string>
#include <string_view>

namespace tb::runtime::storage {

void writeObject(S3Client& client, const std::string& key, std::string_view contents);

/// Sends a large file in parts, so that a failure costs only one.
void uploadObject(S3Client& client, const std::string& key, const OpenFile& file);

/// Whether the bucket already has what `uploadObject` would put there.
bool holdsObject(S3Client& client, const std::string& key, const OpenFile& file);

/// An object that is not there counts as removed.
void removeObject(S3Client& client, const std::string& key);

} // namespace tb::runtime::storage
