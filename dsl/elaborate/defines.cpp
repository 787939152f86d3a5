#include "dsl/elaborate/defines.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <cmath>

namespace tb::dsl {
namespace {

using llvm::StringRef;

template <typename Number>
std::optional<Value> parseNumber(StringRef text) {
  std::string digits = text.str();
  std::erase(digits, '_');
  Number value{};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value))
    return std::nullopt;
  return value;
}

std::optional<Value> parseBool(StringRef text) {
  if (text.equals_insensitive("true") || text == "1")
    return true;
  if (text.equals_insensitive("false") || text == "0")
    return false;
  return std::nullopt;
}

StringRef unwrap(StringRef text, char open, char close) {
  const bool isWrapped = text.size() >= 2 && text.front() == open && text.back() == close;
  return isWrapped ? text.drop_front().drop_back() : text;
}

/// What kind the elements of a list are. A real among integers makes them all reals.
Value typicalElement(const List& list) {
  const auto real = llvm::find_if(list.elements(), [](const Value& v) { return v.is<double>(); });
  if (real != list.elements().end())
    return *real;
  return list.elements().empty() ? Value() : list.elements().front();
}

std::optional<Value> parseLike(StringRef text, const Value& model);

std::optional<Value> parseList(StringRef text, const Value& element) {
  llvm::SmallVector<StringRef> words;
  if (const StringRef inner = unwrap(text, '[', ']').trim(); !inner.empty())
    inner.split(words, ',');
  std::vector<Value> elements;
  for (const StringRef word : words) {
    const std::optional<Value> parsed = parseLike(word, element);
    if (!parsed)
      return std::nullopt;
    elements.push_back(*parsed);
  }
  return List(std::move(elements));
}

std::optional<Value> parseLike(StringRef text, const Value& model) {
  text = text.trim();
  if (model.is<bool>())
    return parseBool(text);
  if (model.is<int64_t>())
    return parseNumber<int64_t>(text);
  if (model.is<double>())
    return parseNumber<double>(text);
  if (const auto* list = model.getIf<List>())
    return parseList(text, typicalElement(*list));
  if (model.is<None>()) {
    // With nothing to go by, the text decides.
    if (text == "none")
      return Value();
    for (const Value& guess : {Value(int64_t{0}), Value(0.0), Value(false)})
      if (std::optional<Value> parsed = parseLike(text, guess))
        return parsed;
  }
  return unwrap(text, '"', '"').str();
}

bool isScalar(const Value& value) { return value.members() == nullptr; }

std::string expectation(const Value& model) {
  if (model.is<List>())
    return "a list such as " + model.text();
  return model.is<bool>() ? "true or false" : model.is<double>() ? "a number" : "an integer";
}

} // namespace

Defines::Defines(const std::vector<std::string>& options,
                 const std::vector<const ast::Definition*>& targets) {
  std::vector<std::string> names;
  names.reserve(targets.size());
  for (const ast::Definition* target : targets)
    names.emplace_back(target->name.text());
  for (const std::string& option : options) {
    const auto [given, text] = StringRef(option).split('=');
    std::string name = given.trim().str();
    std::ranges::replace(name, '-', '_');
    const auto found = llvm::find(names, name);
    if (found == names.end())
      throw Error("define", "-D {}: the program has no constant or setting `{}`", option, name)
          .help(names.empty() ? "" : "it has " + listed(names))
          .suggest(name, names);
    if (text.empty())
      throw Error("define", "-D {} needs a value: -D {}=VALUE", option, name);
    texts_[targets[found - names.begin()]] = text.str();
  }
}

Value Defines::apply(const ast::Definition& definition, const Value& written) const {
  const auto found = texts_.find(&definition);
  if (found == texts_.end())
    return written;
  const std::string_view name = definition.name.text();
  if (!isScalar(written) &&
      !(written.is<List>() && llvm::all_of(written.members()->values, isScalar)))
    throw Error("define", "-D cannot set `{}`, which is {}", name, written.describe())
        .at(definition.name);
  if (std::optional<Value> value = parseLike(found->second, written))
    return *value;
  throw Error("define", "-D {} takes {}, not `{}`", name, expectation(written), found->second)
      .at(definition.name);
}

} // namespace tb::dsl
