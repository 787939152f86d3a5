#include "test/unit/programs/written_program.h"

#include "compiler/dialect/ops.h"
#include "test/unit/programs/dice.h"

#include "mlir/Parser/Parser.h"

#include <filesystem>

using namespace mlir;

namespace tb::test {

std::vector<std::string> caseNames() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(TB_CASES_DIR))
    names.push_back(file.path().stem());
  llvm::sort(names);
  return names;
}

Program writtenProgram(const std::string& name) {
  Program program{.module =
                      parseSourceFile<ModuleOp>(TB_CASES_DIR "/" + name + ".mlir", &context()),
                  .tolerance = toleranceForSums(Float32Type::get(&context()))};
  if (!program.module)
    throw std::runtime_error("cannot read the case " + name);
  Dice dice(0);
  for (VariableOp variable : program.module->getOps<VariableOp>())
    program.inputs.emplace(variable.getSymName(), dice.tensor(variable.getType()));
  return program;
}

} // namespace tb::test
