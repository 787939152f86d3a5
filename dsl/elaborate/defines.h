// The `-D name=value` options.

#pragma once

#include "dsl/elaborate/value.h"
#include "dsl/syntax/ast.h"

#include <map>

namespace tb::dsl {

class Defines {
public:
  /// `targets` are the program's constants and settings. Throws if an option names none of them.
  Defines(const std::vector<std::string>& options,
          const std::vector<const ast::Definition*>& targets);

  /// The value that an option gives `definition`, read as the same kind as `written`, which is the
  /// value in the source. Without such an option it is `written`.
  Value apply(const ast::Definition& definition, const Value& written) const;

  bool sets(const ast::Definition& definition) const { return texts_.contains(&definition); }

private:
  std::map<const ast::Definition*, std::string> texts_;
};

} // namespace tb::dsl
