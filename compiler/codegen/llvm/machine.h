#pragma once

#include "llvm/ADT/StringRef.h"

#include <memory>
#include <string>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace tb {

/// LLVM, set up for one x86 or NVPTX processor. Each thread needs its own. A multiply and an add
/// are fused only where an emitter has asked for it.
class Machine {
public:
  Machine(llvm::StringRef triple, llvm::StringRef processor, llvm::StringRef features = "");
  ~Machine();

  /// Binds the module to the processor, and cleans up its code. It must precede the other calls.
  void optimize(llvm::Module& module);

  /// `passes` are spelled as for `opt`.
  void runPasses(llvm::Module& module, llvm::StringRef passes);

  /// A position-independent ELF object.
  std::string emitObject(llvm::Module& module);

  std::string emitAssembly(llvm::Module& module);

private:
  std::unique_ptr<llvm::TargetMachine> machine_;
};

std::string toText(const llvm::Module& module);

} // namespace tb
