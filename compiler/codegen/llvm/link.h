#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tb::cpu {

/// Links ELF objects into a shared object, with lld in this process. Calls to libm are left for
/// the loader. lld resets LLVM's options, so no other thread may be generating code meanwhile.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace tb::cpu
