#pragma once

#include "runtime/storage/http.h"
#include "runtime/storage/retry.h"
#include "runtime/storage/s3_settings.h"

#include <pugixml.hpp>

#include <map>
#include <string>

namespace tb::runtime::storage {

using Query = std::map<std::string, std::string>;

/// Makes single, signed requests of one bucket.
class S3Client {
public:
  S3Client(S3Settings settings, const Patience& patience);

  const S3Settings& settings() const { return settings_; }
  const Patience& patience() const { return patience_; }

  /// "s3://BUCKET/KEY"
  std::string nameOf(const std::string& key) const;

  /// Gives `request` its URL, checksums and signature, and sends it. Throws unless the answer is a
  /// success or has one of the statuses `allowed`.
  Response send(const std::string& key, const Query& query, Request request,
                std::initializer_list<int> allowed = {});

private:
  [[noreturn]] void fail(const Response& response) const;

  S3Settings settings_;
  Patience patience_;
  HttpClient http_;
};

/// Throws a PassingError unless the body is whole, and its root has the name `root`.
pugi::xml_document parseXml(const Response& response, const char* root);

} // namespace tb::runtime::storage
