#include "runtime/storage/url.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>

namespace tb::runtime::storage {
namespace {

std::string escapeAllBut(std::string_view text, std::string_view kept) {
  std::string escaped;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || kept.find(static_cast<char>(c)) != std::string_view::npos)
      escaped += static_cast<char>(c);
    else
      escaped += fmt::format("%{:02X}", c);
  }
  return escaped;
}

std::string partOf(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  curl_url_get(url, which, &text, CURLU_DEFAULT_PORT);
  std::string part = text == nullptr ? "" : text;
  curl_free(text);
  return part;
}

} // namespace

std::string escape(std::string_view text) { return escapeAllBut(text, "-._~"); }

std::string escapePath(std::string_view path) { return escapeAllBut(path, "-._~/"); }

std::string originOf(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK)
    return {};
  const std::string scheme = partOf(parsed.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https")
    return {};
  return fmt::format("{}://{}:{}", scheme, partOf(parsed.get(), CURLUPART_HOST),
                     partOf(parsed.get(), CURLUPART_PORT));
}

bool staysInside(std::string_view path) {
  const std::string framed = fmt::format("/{}/", path);
  return path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(std::array{"//", "/./", "/../"}, [&](const char* part) {
           return framed.find(part) != std::string::npos;
         });
}

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return shown;
}

} // namespace tb::runtime::storage
