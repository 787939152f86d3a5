#pragma once

#include <string>
#include <string_view>

namespace tb::test {

/// Compiles textual NVVM-level LLVM IR for the host, with every memory access instrumented. Returns
/// the bytes of a shared object for the driver stand-in, which finds it by TB_STANDIN_KERNELS.
/// Throws std::runtime_error. No other thread may be generating code meanwhile.
std::string compileKernelsForHost(std::string_view nvvmIr);

} // namespace tb::test
