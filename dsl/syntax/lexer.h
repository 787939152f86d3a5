// Splits text into tokens.

#pragma once

#include "dsl/syntax/source.h"

#include <string>
#include <vector>

namespace tb::dsl {

struct Token {
  /// A Symbol is punctuation or a reserved word. Its text tells which.
  enum class Kind { Name, Integer, Real, String, Symbol, End };

  Kind kind;
  Span span;
  bool startsLine = false;
  /// The `##` comments on the lines just above the token and, for the token that starts a line,
  /// at the end of that line.
  std::string help;

  std::string_view text() const { return span.text(); }
  bool is(std::string_view symbol) const { return kind == Kind::Symbol && text() == symbol; }
};

/// The last token is an End. Throws an Error on text that is no token.
std::vector<Token> tokenize(Span source);

} // namespace tb::dsl
