#include "dsl/syntax/lexer.h"

#include "dsl/syntax/error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

#include <algorithm>
#include <utility>

namespace tb::dsl {
namespace {

// Words such as `state` and `input` are keywords only where a name follows, so are not here.
constexpr std::string_view kReservedWords[] = {
    "and", "else",     "false", "fn",  "for", "freeze", "if",  "import", "in",
    "let", "minimize", "none",  "not", "or",  "true",   "var", "with"};

// A symbol comes before those that it begins with.
constexpr std::string_view kPunctuation[] = {
    "...", "|>", ":=", "==", "!=", "<=", ">=", "**", "//", "+", "-", "*", "/", "%",
    "<",   ">",  "=",  "(",  ")",  "[",  "]",  "{",  "}",  ",", ":", ";", ".", "@"};

// Text copied from a web page is often indented with no-break spaces.
constexpr std::string_view kSpaces[] = {" ", "\t", "\f", "\u00A0"};

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

class Lexer {
public:
  explicit Lexer(Span source) : source_(source), at_(source.begin) {}

  std::vector<Token> run() {
    for (skipBlanks(); at_ < source_.end; skipBlanks()) {
      const size_t begin = at_;
      const Token::Kind kind = scanToken();
      if (atLineStart_)
        firstOfLine_ = tokens_.size();
      tokens_.push_back(
          {kind, since(begin), std::exchange(atLineStart_, false), std::exchange(helpAbove_, "")});
    }
    // What is missing at the end is missing after the last token, not below the last comment.
    const size_t end = tokens_.empty() ? source_.begin : tokens_.back().span.end;
    tokens_.push_back({Token::Kind::End, {source_.file, end, end}, true});
    return std::move(tokens_);
  }

private:
  std::string_view rest() const { return Span{source_.file, at_, source_.end}.text(); }
  char peek(size_t ahead = 0) const { return ahead < rest().size() ? rest()[ahead] : '\n'; }
  Span since(size_t begin) const { return {source_.file, begin, at_}; }

  bool skip(std::string_view text) {
    const bool found = rest().starts_with(text);
    at_ += found ? text.size() : 0;
    return found;
  }

  template <typename Texts>
  bool skipAny(const Texts& texts) {
    return std::ranges::any_of(texts, [&](std::string_view text) { return skip(text); });
  }

  void skipWhile(bool (*accepts)(char)) {
    while (accepts(peek()))
      ++at_;
  }

  void skipBlanks() {
    bool lineIsEmpty = atLineStart_;
    while (true) {
      if (skip("\n")) {
        if (lineIsEmpty)
          helpAbove_.clear();
        atLineStart_ = lineIsEmpty = true;
      } else if (peek() == '#') {
        scanComment();
        lineIsEmpty = false;
      } else if (!skipAny(kSpaces)) {
        return;
      }
    }
  }

  void scanComment() {
    const size_t begin = at_;
    skipWhile([](char c) { return c != '\n'; });
    llvm::StringRef comment = since(begin).text();
    if (!comment.consume_front("##") || comment.starts_with("#"))
      return;
    std::string& help = atLineStart_ ? helpAbove_ : tokens_[firstOfLine_].help;
    help += (help.empty() ? "" : " ") + comment.trim().str();
  }

  Token::Kind scanToken() {
    if (llvm::isDigit(peek()))
      return scanNumber();
    if (peek() == '"')
      return scanString();
    if (isWordCharacter(peek())) {
      const size_t begin = at_;
      skipWhile(isWordCharacter);
      const bool isReserved = llvm::is_contained(kReservedWords, since(begin).text());
      return isReserved ? Token::Kind::Symbol : Token::Kind::Name;
    }
    if (!skipAny(kPunctuation))
      throw strayCharacter();
    return Token::Kind::Symbol;
  }

  Token::Kind scanNumber() {
    const auto skipDigits = [&] { skipWhile([](char c) { return llvm::isDigit(c) || c == '_'; }); };
    const size_t begin = at_;
    skipDigits();
    const size_t integerEnd = at_;
    if (peek() == '.' && llvm::isDigit(peek(1))) {
      ++at_;
      skipDigits();
    }
    const size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if (llvm::toLower(peek()) == 'e' && llvm::isDigit(peek(1 + sign))) {
      at_ += 1 + sign;
      skipDigits();
    }
    if (isWordCharacter(peek()) || peek() == '.') {
      skipWhile([](char c) { return isWordCharacter(c) || c == '.'; });
      throw Error("syntax", "`{}` is not a number", since(begin).text())
          .at(since(begin))
          .help("numbers look like 3, 50_000, 1.0 and 1e-4");
    }
    return at_ == integerEnd ? Token::Kind::Integer : Token::Kind::Real;
  }

  Token::Kind scanString() {
    const size_t begin = at_++;
    while (!skip("\"")) {
      if (peek() == '\n')
        throw Error("syntax", "this string does not end on its line").at(since(begin));
      at_ += peek() == '\\' && peek(1) != '\n' ? 2 : 1;
    }
    return Token::Kind::String;
  }

  Error strayCharacter() const {
    const std::string_view character = firstCharacter(rest());
    const Span span{source_.file, at_, at_ + character.size()};
    if (llvm::isPrint(peek()))
      return Error("syntax", "unexpected character `{}`", character).at(span).help(helpFor(peek()));
    llvm::UTF32 code = 0;
    const auto* bytes = reinterpret_cast<const llvm::UTF8*>(character.data());
    llvm::convertUTF8Sequence(&bytes, bytes + character.size(), &code, llvm::strictConversion);
    return Error("syntax", "unexpected character U+{:04X}", code)
        .at(span)
        .help("outside comments and strings, a program is written in ASCII");
  }

  static const char* helpFor(char stray) {
    if (stray == '\'')
      return "strings go in double quotes";
    if (stray == '^')
      return "a power is written `x ** y`";
    return llvm::StringRef("&|!").contains(stray)
               ? "the logical operators are `and`, `or` and `not`"
               : "";
  }

  Span source_;
  size_t at_;
  std::vector<Token> tokens_;
  bool atLineStart_ = true;
  size_t firstOfLine_ = 0;
  std::string helpAbove_;
};

} // namespace

std::vector<Token> tokenize(Span source) { return Lexer(source).run(); }

} // namespace tb::dsl
