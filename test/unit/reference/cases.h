#pragma once

#include "compiler/dialect/ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace tb {

/// A fixture whose cases are the functions of a file in this folder.
class CaseFile : public testing::Test {
protected:
  void load(const std::string& file) {
    context.loadDialect<TbDialect>();
    module = mlir::parseSourceFile<mlir::ModuleOp>(TB_CASES_DIR "/" + file, &context);
    ASSERT_TRUE(module);
    ASSERT_FALSE(cases().empty());
  }

  llvm::SmallVector<mlir::func::FuncOp> cases() {
    return llvm::to_vector(module->getOps<mlir::func::FuncOp>());
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace tb
