// Reads a file and all that it imports.

#pragma once

#include "dsl/syntax/ast.h"

#include <deque>
#include <filesystem>
#include <map>

namespace tb::dsl {

struct Module {
  Module(std::string name, std::string fileName, std::string_view bytes, bool isLibrary)
      : name(std::move(name)), source(std::move(fileName), bytes, isLibrary) {}

  const ast::Definition* find(std::string_view definition) const {
    const auto found = definitions.find(definition);
    return found == definitions.end() ? nullptr : found->second;
  }

  /// What qualifies its definitions, as in `nn.conv`.
  std::string name;
  SourceFile source;
  ast::File syntax;
  std::map<std::string_view, const ast::Definition*> definitions;
  std::vector<const Module*> imports;
  bool isLoading = true;
};

/// Owns the text that every Span points into, so it must outlive the errors that it throws.
class Modules {
public:
  /// Parses the file and its imports, and resolves their names.
  const Module& load(const std::filesystem::path& path) { return loadFile(path, {}); }

  /// A module of the standard library. `import` is the place that asks for it, if one does.
  const Module& library(std::string_view name, Span import = {});

  const std::deque<Module>& all() const { return modules_; }

private:
  const Module& loadFile(const std::filesystem::path& path, Span import);
  const Module& analyze(Module& module);

  std::deque<Module> modules_;
  /// By the library's name for a module, or by a file's canonical path.
  std::map<std::string, Module*, std::less<>> known_;
  int depth_ = 0;
};

} // namespace tb::dsl
