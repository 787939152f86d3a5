#include "dsl/elaborate/arithmetic.h"

#include "dsl/elaborate/convert.h"

#include "llvm/Support/CheckedArithmetic.h"

#include <cmath>

namespace tb::dsl {
namespace {

constexpr size_t kMaxStringBytes = 4096;

/// Nothing on overflow.
using Integer = std::optional<int64_t>;

Integer floorDivide(int64_t a, int64_t b) {
  if (b == -1)
    return llvm::checkedMul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Integer floorRemainder(int64_t a, int64_t b) {
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Integer power(int64_t base, int64_t exponent) {
  if (exponent == 0)
    return 1;
  const Integer half = power(base, exponent / 2);
  const Integer square = half ? llvm::checkedMul(*half, *half) : half;
  return square && exponent % 2 != 0 ? llvm::checkedMul(*square, base) : square;
}

struct UnaryRule {
  std::string_view name;
  std::string_view op;
  double (*onReal)(double);
  /// Without it, integers become reals.
  Integer (*onInteger)(int64_t) = nullptr;
};

constexpr UnaryRule kUnaryRules[] = {
    {"-", "neg", [](double x) { return -x; },
     [](int64_t x) { return llvm::checkedSub<int64_t>(0, x); }},
    {"abs", "abs", std::fabs,
     [](int64_t x) { return llvm::checkedMul<int64_t>(x, x < 0 ? -1 : 1); }},
    {"floor", "floor", std::floor},
    {"sqrt", "sqrt", std::sqrt},
    {"exp", "exp", std::exp},
    {"log", "log", std::log},
    {"log1p", "log1p", std::log1p},
    {"sin", "sin", std::sin},
    {"cos", "cos", std::cos},
    {"tanh", "tanh", std::tanh},
    {"erf", "erf", std::erf},
};

struct BinaryRule {
  std::string_view name;
  std::string_view op;
  double (*onReals)(double, double);
  /// Without it, integers become reals.
  Integer (*onIntegers)(int64_t, int64_t) = nullptr;
};

constexpr BinaryRule kBinaryRules[] = {
    {"+", "add", [](double a, double b) { return a + b; }, llvm::checkedAdd<int64_t>},
    {"-", "sub", [](double a, double b) { return a - b; }, llvm::checkedSub<int64_t>},
    {"*", "mul", [](double a, double b) { return a * b; }, llvm::checkedMul<int64_t>},
    {"/", "div", [](double a, double b) { return a / b; }},
    {"//", "div", [](double a, double b) { return std::floor(a / b); }, floorDivide},
    {"%", "rem", [](double a, double b) { return a - std::floor(a / b) * b; }, floorRemainder},
    {"**", "pow", std::pow, power},
    {"max", "max", [](double a, double b) { return a > b || std::isnan(a) ? a : b; },
     [](int64_t a, int64_t b) -> Integer { return std::max(a, b); }},
    {"min", "min", [](double a, double b) { return a < b || std::isnan(a) ? a : b; },
     [](int64_t a, int64_t b) -> Integer { return std::min(a, b); }},
};

struct ComparisonRule {
  std::string_view name;
  std::string_view predicate;
  bool (*holds)(std::partial_ordering);
};

constexpr ComparisonRule kComparisonRules[] = {
    {"==", "eq", std::is_eq},   {"!=", "ne", std::is_neq}, {"<", "lt", std::is_lt},
    {"<=", "le", std::is_lteq}, {">", "gt", std::is_gt},   {">=", "ge", std::is_gteq},
};

template <typename Rule, size_t kCount>
const Rule* findRule(const Rule (&rules)[kCount], std::string_view name) {
  const Rule* found = std::ranges::find(rules, name, &Rule::name);
  return found == std::end(rules) ? nullptr : found;
}

std::string quoted(std::string_view name) { return fmt::format("`{}`", name); }

std::string operandOf(std::string_view name) { return fmt::format("an operand of `{}`", name); }

Value checked(Integer result, std::string_view name) {
  if (!result)
    throw Error("overflow", "the result of `{}` does not fit in 64 bits", name);
  return *result;
}

/// Both operands as tensors of one type.
std::array<Tensor, 2> unify(Graph& graph, std::string_view name, const Value& lhs, const Value& rhs,
                            Category least) {
  const std::array operands = {lhs, rhs};
  const Dims shape = commonShape(operands, quoted(name));
  const TensorType type{commonType(operands, least, quoted(name)), shape};
  return {convert(graph, lhs, type), convert(graph, rhs, type)};
}

void checkBoolean(std::string_view name, const Value& operand) {
  const auto* tensor = operand.getIf<Tensor>();
  if (tensor != nullptr ? tensor->dtype() != DType::Bool : !operand.is<bool>())
    throw operand.mustBe(operandOf(name), "boolean");
}

Value applyLogical(Graph& graph, std::string_view name, const Value& lhs, const Value& rhs) {
  checkBoolean(name, lhs);
  checkBoolean(name, rhs);
  if (const auto* known = lhs.getIf<bool>(); known != nullptr && rhs.is<bool>())
    return *known == (name == "and") ? rhs : lhs;
  const auto operands = unify(graph, name, lhs, rhs, Category::Boolean);
  return graph.emit(name, operands, operands[0].type);
}

std::partial_ordering order(std::string_view name, const Value& lhs, const Value& rhs) {
  if (lhs.is<int64_t>() && rhs.is<int64_t>())
    return *lhs.getIf<int64_t>() <=> *rhs.getIf<int64_t>();
  return lhs.asReal(operandOf(name)) <=> rhs.asReal(operandOf(name));
}

bool equal(const Value& lhs, const Value& rhs) {
  if (lhs.isNumber() && rhs.isNumber())
    return std::is_eq(order("==", lhs, rhs));
  if (lhs.kind() != rhs.kind())
    return false;
  if (lhs.is<Tensor>() || lhs.is<Function>())
    throw Error("type-mismatch", "{} cannot be compared at compile time", lhs.describe());
  if (const auto* record = lhs.getIf<Record>())
    return record->names().size() == rhs.members()->names.size() &&
           llvm::all_of(record->names(), [&](const std::string& name) {
             const Value* other = rhs.getIf<Record>()->find(name);
             return other != nullptr && equal(*record->find(name), *other);
           });
  if (lhs.is<List>())
    return std::ranges::equal(lhs.members()->values, rhs.members()->values, equal);
  return lhs.text() == rhs.text();
}

Value compare(Graph& graph, const ComparisonRule& rule, const Value& lhs, const Value& rhs) {
  const bool isEquality = rule.name == "==" || rule.name == "!=";
  const bool hasTensor = lhs.is<Tensor>() || rhs.is<Tensor>();
  if (isEquality && (!hasTensor || lhs.is<None>() || rhs.is<None>()))
    return equal(lhs, rhs) == (rule.name == "==");
  if (!hasTensor)
    return rule.holds(order(rule.name, lhs, rhs));
  const auto [a, b] = unify(graph, rule.name, lhs, rhs, Category::Boolean);
  return graph.compare(rule.predicate, a, b);
}

/// The fields of both, with those of `rhs` winning.
Record merge(const Record& lhs, const Record& rhs) {
  std::vector<std::string> names = lhs.names();
  llvm::copy_if(rhs.names(), std::back_inserter(names),
                [&](const std::string& name) { return lhs.find(name) == nullptr; });
  std::vector<Value> values;
  values.reserve(names.size());
  for (const std::string& name : names)
    values.push_back(*(rhs.find(name) != nullptr ? rhs : lhs).find(name));
  return {std::move(names), std::move(values)};
}

std::optional<Value> join(const Value& lhs, const Value& rhs) {
  if (lhs.kind() != rhs.kind())
    return std::nullopt;
  if (lhs.is<std::string>())
    return makeString(lhs.text() + rhs.text());
  if (lhs.is<Record>())
    return merge(*lhs.getIf<Record>(), *rhs.getIf<Record>());
  if (!lhs.is<List>())
    return std::nullopt;
  std::vector<Value> elements = lhs.members()->values;
  llvm::append_range(elements, rhs.members()->values);
  return List(std::move(elements));
}

Value fold(const BinaryRule& rule, const Value& lhs, const Value& rhs) {
  if (!lhs.isNumber() || !rhs.isNumber())
    throw Error("type-mismatch", "`{}` does not apply to {} and {}", rule.name, lhs.describe(),
                rhs.describe());
  const double a = lhs.asReal("");
  const double b = rhs.asReal("");
  if ((rule.op == "div" || rule.op == "rem") && b == 0)
    throw Error("division-by-zero", "the right operand of `{}` is zero", rule.name);
  const bool staysInteger = lhs.is<int64_t>() && rhs.is<int64_t>() && rule.onIntegers != nullptr &&
                            (rule.op != "pow" || b >= 0);
  if (staysInteger)
    return checked(rule.onIntegers(*lhs.getIf<int64_t>(), *rhs.getIf<int64_t>()), rule.name);
  return rule.onReals(a, b);
}

Value emit(Graph& graph, const BinaryRule& rule, const Value& lhs, const Value& rhs) {
  if (rule.op == "pow" && rhs.is<int64_t>() && *rhs.getIf<int64_t>() == 2)
    return applyBinary(graph, "*", lhs, lhs);
  const bool needsReals = rule.onIntegers == nullptr || rule.op == "pow";
  const auto operands =
      unify(graph, rule.name, lhs, rhs, needsReals ? Category::Real : Category::Integer);
  const auto& [a, b] = operands;
  if (isFloat(a.dtype()) && rule.name == "//")
    return applyUnary(graph, "floor", applyBinary(graph, "/", a, b));
  if (isFloat(a.dtype()) && rule.name == "%")
    return applyBinary(graph, "-", a, applyBinary(graph, "*", applyBinary(graph, "//", a, b), b));
  return graph.emit(rule.op, operands, a.type);
}

} // namespace

bool isUnaryFunction(std::string_view name) { return findRule(kUnaryRules, name) != nullptr; }

bool isBinaryFunction(std::string_view name) { return findRule(kBinaryRules, name) != nullptr; }

Value applyUnary(Graph& graph, std::string_view name, const Value& operand) {
  const auto* tensor = operand.getIf<Tensor>();
  if (name == "not") {
    checkBoolean(name, operand);
    return tensor != nullptr ? Value(graph.emit("not", *tensor, tensor->type))
                             : Value(!*operand.getIf<bool>());
  }
  const UnaryRule& rule = *findRule(kUnaryRules, name);
  if (tensor != nullptr) {
    const Category least = rule.onInteger != nullptr ? Category::Integer : Category::Real;
    const TensorType type{commonType(operand, least, quoted(name)), tensor->shape()};
    return graph.emit(rule.op, convert(graph, operand, type), type);
  }
  if (!operand.isNumber())
    throw operand.mustBe(fmt::format("the operand of `{}`", name), "a number or a tensor");
  if (operand.is<int64_t>() && rule.onInteger != nullptr)
    return checked(rule.onInteger(*operand.getIf<int64_t>()), name);
  return rule.onReal(operand.asReal(""));
}

Value applyBinary(Graph& graph, std::string_view name, const Value& lhs, const Value& rhs) {
  if (name == "and" || name == "or")
    return applyLogical(graph, name, lhs, rhs);
  if (const ComparisonRule* comparison = findRule(kComparisonRules, name))
    return compare(graph, *comparison, lhs, rhs);
  const BinaryRule& rule = *findRule(kBinaryRules, name);
  if (lhs.is<Tensor>() || rhs.is<Tensor>())
    return emit(graph, rule, lhs, rhs);
  if (name == "+")
    if (std::optional<Value> joined = join(lhs, rhs))
      return *joined;
  return fold(rule, lhs, rhs);
}

Value makeString(std::string text) {
  if (text.size() > kMaxStringBytes)
    throw Error("limit", "a string has at most {} bytes", kMaxStringBytes);
  return text;
}

} // namespace tb::dsl
