// Runs any of the compiler's passes on a stage of a program, as text.

#include "compiler/dialect/ops.h"
#include "compiler/transforms/passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char** argv) {
  mlir::DialectRegistry registry;
  registry.insert<tb::TbDialect, mlir::func::FuncDialect>();
  tb::registerTransformPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "tb's pass driver\n", registry));
}
