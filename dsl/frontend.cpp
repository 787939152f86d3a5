#include "dsl/frontend.h"

#include "compiler/dialect/ops.h"
#include "dsl/elaborate/elaborate.h"
#include "dsl/syntax/error.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tb::dsl {

OwningOpRef<ModuleOp> loadProgram(StringRef path, const Options& options, MLIRContext& context,
                                  raw_ostream& errors) {
  context.loadDialect<TbDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  Modules modules;
  try {
    const Module& main = modules.load(path.str());
    for (const std::string_view name : options.modules)
      modules.library(name);
    elaborate(modules, main, options, *module);
  } catch (const Error& error) {
    errors << error.render();
    return nullptr;
  }

  const ScopedDiagnosticHandler handler(&context, [&](Diagnostic& diagnostic) {
    errors << "error: the front end made an invalid program, which is a bug in tbc: "
           << diagnostic.getLocation() << ": " << diagnostic << "\n";
  });
  return succeeded(verify(*module)) ? std::move(module) : nullptr;
}

} // namespace tb::dsl
