// Fuzzes the reading of a .tb file: its encoding, tokens, syntax and names, and the error message.

#include "dsl/syntax/error.h"
#include "dsl/syntax/modules.h"
#include "dsl/syntax/parser.h"
#include "dsl/syntax/resolver.h"
#include "runtime/support/error.h"
#include "test/fuzz/target.h"

#include <set>

namespace tb::fuzz {
namespace {

/// As Modules::load does, but it parses the standard library once and opens no file.
void analyze(dsl::Module& module) {
  static dsl::Modules modules;
  module.syntax = dsl::parse(module.source);
  for (const dsl::ast::Definition& definition : module.syntax.definitions)
    module.definitions.emplace(definition.name.text(), &definition);
  for (const dsl::ast::Import& import : module.syntax.imports)
    module.imports.push_back(&modules.library(import.target, import.span));
  dsl::resolveNames(module, modules.library("core"), modules);
}

} // namespace

std::vector<std::string> seeds() {
  std::set<std::string> texts;
  for (const auto& file : std::filesystem::directory_iterator(TB_MODELS))
    if (file.path().extension() == ".tb")
      texts.insert(contentsOf(file));
  std::erase_if(
      texts, [](const std::string& text) { return text.find("import \"") != std::string::npos; });
  texts.insert(R"(fn f(x: f32[N, ...], y = {a: [1e-4, none]}) { x[..., 1:2:3] |> f@"a{N}\{"() })");
  texts.insert({"\xFF\xFE#\0\xE9\0\r\0\n\0", 10});
  return {texts.begin(), texts.end()};
}

void parse(std::string_view input) {
  dsl::Module module("model", "model.tb", input, false);
  try {
    analyze(module);
  } catch (const dsl::Error& error) {
    throw runtime::Error("{}", error.render());
  }
}

} // namespace tb::fuzz
