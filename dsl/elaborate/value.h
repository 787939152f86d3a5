// The values of the language. All but tensors exist only at compile time.

#pragma once

#include "dsl/elaborate/tensor.h"
#include "dsl/syntax/error.h"

#include <memory>
#include <variant>

namespace tb::dsl {

namespace ast {
struct Function;
} // namespace ast

struct Binding;
struct Members;
class Value;

struct None {};

struct List {
  explicit List(std::vector<Value> elements);
  const std::vector<Value>& elements() const;

  std::shared_ptr<const Members> members;
};

struct Record {
  Record(std::vector<std::string> names, std::vector<Value> values);
  const std::vector<std::string>& names() const;
  const std::vector<Value>& values() const;
  const Value* find(std::string_view name) const;

  std::shared_ptr<const Members> members;
};

struct Function {
  const ast::Function* syntax;
  /// The locals that it can see.
  Binding* scope;
  /// The named arguments that it has been given already.
  Record bound;
};

/// Immutable, and cheap to copy.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a variant only seems able to throw.
class Value {
public:
  using Variant =
      std::variant<None, bool, int64_t, double, std::string, List, Record, Function, Tensor>;

  Value() = default;
  template <typename T>
    requires std::is_constructible_v<Variant, T>
  Value(T value) : variant_(std::move(value)) {}

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(variant_);
  }
  template <typename T>
  const T* getIf() const {
    return std::get_if<T>(&variant_);
  }
  bool isNumber() const { return is<int64_t>() || is<double>(); }

  // Each of these throws if the value is of another kind, calling it `what`.
  bool asBool(std::string_view what) const;
  int64_t asInteger(std::string_view what) const;
  /// An integer will do.
  double asReal(std::string_view what) const;
  const std::string& asString(std::string_view what) const;
  const std::vector<Value>& asList(std::string_view what) const;
  Dims asIntegers(std::string_view what) const;
  const Function& asFunction(std::string_view what) const;
  const Tensor& asTensor(std::string_view what) const;
  Error mustBe(std::string_view what, std::string_view expected) const;

  /// "integer", "list" and so on.
  std::string_view kind() const;
  /// As a program would write it. A string within is in quotes, and a tensor shows its type.
  std::string text() const;
  /// For messages: "the integer 3".
  std::string describe() const;

  /// What it holds, if it holds other values.
  const Members* members() const;

private:
  template <typename T>
  const T& asConstant(std::string_view what, std::string_view expected) const;

  Variant variant_;
};

/// Bounded in depth and in total size, so that a walk over them is safe.
struct Members {
  std::vector<std::string> names;
  std::vector<Value> values;
  size_t depth = 1;
  size_t total = 0;
  /// Of the strings among `values`.
  size_t textBytes = 0;
  /// The bytes of text, and the pairs of names, that a comparison may have to go through.
  size_t searchWork = 0;
};

/// Throws if a list of `size` values would be over the limit.
void checkListSize(size_t size);

Value toList(DimsRef integers);

} // namespace tb::dsl
