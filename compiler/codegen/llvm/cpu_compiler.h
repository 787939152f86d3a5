#pragma once

#include "compiler/codegen/cpu/cpu_level.h"

#include <memory>
#include <string>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace tb::cpu {

/// LLVM, set up for one CPU level. Each thread needs its own.
class CpuCompiler {
public:
  explicit CpuCompiler(const CpuLevel& level);
  ~CpuCompiler();

  /// Binds the module to the level, and cleans up its code. It must precede the other calls.
  void optimize(llvm::Module& module);

  /// A position-independent ELF object.
  std::string emitObject(llvm::Module& module);

  std::string emitAssembly(llvm::Module& module);

private:
  CpuLevel level_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

} // namespace tb::cpu
