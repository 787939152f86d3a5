#include "dsl/elaborate/value.h"

#include "dsl/syntax/ast.h"

#include <fmt/ranges.h>

namespace tb::dsl {
namespace {

constexpr size_t kMaxDepth = 100;
constexpr size_t kMaxValues = 1'000'000;
/// Messages leave out a value whose text is longer.
constexpr size_t kMaxShown = 60;

std::shared_ptr<const Members> makeMembers(std::vector<std::string> names,
                                           std::vector<Value> values) {
  Members members{std::move(names), std::move(values)};
  members.total = members.values.size();
  for (const Value& value : members.values) {
    if (const Members* inner = value.members()) {
      members.depth = std::max(members.depth, inner->depth + 1);
      members.total += inner->total;
      members.searchWork += inner->searchWork;
    } else if (const auto* text = value.getIf<std::string>()) {
      members.textBytes += text->size();
    }
  }
  members.searchWork += members.textBytes + members.names.size() * members.names.size();
  if (members.depth > kMaxDepth)
    throw Error("limit", "lists and records nest at most {} deep", kMaxDepth);
  checkListSize(members.total);
  return std::make_shared<const Members>(std::move(members));
}

std::string realText(double value) {
  const std::string text = fmt::to_string(value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string membersText(const Members& members) {
  std::vector<std::string> parts;
  for (const auto [i, value] : llvm::enumerate(members.values))
    parts.push_back((members.names.empty() ? "" : members.names[i] + ": ") +
                    (value.is<std::string>() ? '"' + value.text() + '"' : value.text()));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string describeFunction(const Function& function) {
  const std::string_view name = function.syntax->name.text();
  std::string text = name == "fn" ? "a function" : fmt::format("the function `{}`", name);
  std::vector<std::string> missing;
  for (const ast::Parameter& parameter : function.syntax->parameters)
    if (!parameter.fallback && function.bound.find(parameter.name.text()) == nullptr)
      missing.emplace_back(parameter.name.text());
  const bool isPartial = !function.bound.names().empty();
  return isPartial ? fmt::format("{} (still without {})", text, listed(missing)) : text;
}

} // namespace

void checkListSize(size_t size) {
  if (size > kMaxValues)
    throw Error("limit", "a list or a record holds at most {} values", kMaxValues)
        .help("long sequences belong in tensors");
}

List::List(std::vector<Value> elements) : members(makeMembers({}, std::move(elements))) {}

const std::vector<Value>& List::elements() const { return members->values; }

Record::Record(std::vector<std::string> names, std::vector<Value> values)
    : members(makeMembers(std::move(names), std::move(values))) {}

const std::vector<std::string>& Record::names() const { return members->names; }

const std::vector<Value>& Record::values() const { return members->values; }

const Value* Record::find(std::string_view name) const {
  const auto found = llvm::find(names(), name);
  return found == names().end() ? nullptr : &values()[found - names().begin()];
}

Value toList(DimsRef integers) {
  return List(std::vector<Value>(integers.begin(), integers.end()));
}

Error Value::mustBe(std::string_view what, std::string_view expected) const {
  return Error("type-mismatch", "{} must be {}, not {}", what, expected, describe());
}

template <typename T>
const T& Value::asConstant(std::string_view what, std::string_view expected) const {
  if (is<Tensor>())
    throw mustBe(what, expected)
        .help("it is needed at compile time, and tensors and settings are known only at run time");
  if (!is<T>())
    throw mustBe(what, expected);
  return *getIf<T>();
}

bool Value::asBool(std::string_view what) const { return asConstant<bool>(what, "true or false"); }

int64_t Value::asInteger(std::string_view what) const {
  if (is<double>())
    throw mustBe(what, "an integer").help("`//` and `int` give integers");
  return asConstant<int64_t>(what, "an integer");
}

double Value::asReal(std::string_view what) const {
  return is<int64_t>() ? static_cast<double>(*getIf<int64_t>())
                       : asConstant<double>(what, "a number");
}

const std::string& Value::asString(std::string_view what) const {
  return asConstant<std::string>(what, "a string");
}

const std::vector<Value>& Value::asList(std::string_view what) const {
  return asConstant<List>(what, "a list").elements();
}

Dims Value::asIntegers(std::string_view what) const {
  const std::string each = fmt::format("each element of {}", what);
  Dims integers;
  for (const Value& element : asList(what))
    integers.push_back(element.asInteger(each));
  return integers;
}

const Function& Value::asFunction(std::string_view what) const {
  if (!is<Function>())
    throw mustBe(what, "a function");
  return *getIf<Function>();
}

const Tensor& Value::asTensor(std::string_view what) const {
  if (!is<Tensor>())
    throw mustBe(what, "a tensor");
  return *getIf<Tensor>();
}

std::string_view Value::kind() const {
  static constexpr std::string_view kKinds[] = {"none", "boolean", "integer",  "real",  "string",
                                                "list", "record",  "function", "tensor"};
  return kKinds[variant_.index()];
}

std::string Value::text() const {
  struct Printer {
    std::string operator()(None) const { return "none"; }
    std::string operator()(bool value) const { return fmt::to_string(value); }
    std::string operator()(int64_t value) const { return fmt::to_string(value); }
    std::string operator()(double value) const { return realText(value); }
    std::string operator()(const std::string& value) const { return value; }
    std::string operator()(const List& list) const {
      return "[" + membersText(*list.members) + "]";
    }
    std::string operator()(const Record& record) const {
      return "{" + membersText(*record.members) + "}";
    }
    std::string operator()(const Function& function) const {
      return std::string(function.syntax->name.text());
    }
    std::string operator()(const Tensor& tensor) const { return tensor.type.text(); }
  };
  return std::visit(Printer(), variant_);
}

std::string Value::describe() const {
  if (const auto* function = getIf<Function>())
    return describeFunction(*function);
  const std::string shown = is<std::string>() ? '"' + text() + '"' : text();
  if (is<None>() || is<bool>())
    return "`" + shown + "`";
  if (shown.size() > kMaxShown && !is<Tensor>())
    return fmt::format("a {}", kind());
  return fmt::format("the {} {}", is<double>() ? "number" : kind(), shown);
}

const Members* Value::members() const {
  if (const auto* list = getIf<List>())
    return list->members.get();
  if (const auto* record = getIf<Record>())
    return record->members.get();
  const auto* function = getIf<Function>();
  return function != nullptr ? function->bound.members.get() : nullptr;
}

} // namespace tb::dsl
