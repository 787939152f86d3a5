#pragma once

#include <string>
#include <string_view>

namespace tb::runtime::storage {

/// Percent-encodes all but letters, digits and `-._~`.
std::string escape(std::string_view text);

/// The same, but keeps slashes.
std::string escapePath(std::string_view path);

/// "https://host:443", or nothing if `url` is no HTTP or HTTPS URL.
std::string originOf(const std::string& url);

/// Whether `path`, put after a folder, names something inside it, and in the one obvious way.
bool staysInside(std::string_view path);

/// `text` from elsewhere, made safe to print.
std::string printable(std::string_view text);

} // namespace tb::runtime::storage
