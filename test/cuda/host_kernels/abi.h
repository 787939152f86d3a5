// The contract between kernels compiled for the host and the driver stand-in that runs them.
// Every field and argument is 8 bytes, which keeps the generated side simple.

#pragma once

#include <cstdint>

namespace tb::test::abi {

// A kernel never dereferences its pointers itself, so their top bits can say where they came from:
// tag 1 + N from parameter N, and kFirstVariableTag + N from variable N.
constexpr int kTagShift = 48;
constexpr uint64_t kFirstVariableTag = 0x4000;

/// The untagged address of each variable, less its alignment: it is no better aligned than it says.
constexpr uint64_t kVariableBase = uint64_t{1} << 40;

/// A point that several threads must reach together.
enum class Meeting : uint64_t { Barrier, Ballot, Butterfly, Indexed, Down, Up };

enum class Register : uint64_t { Thread, Block, Threads, Blocks };

struct Hooks {
  /// Checks an access, and returns where to make it.
  void* (*access)(uint64_t address, uint64_t bytes, uint64_t alignment, uint64_t isWrite);

  /// Checks the accesses of the lanes in `mask`, and makes them from or to `values`.
  void (*accessLanes)(const uint64_t* addresses, char* values, uint64_t mask, uint64_t bytes,
                      uint64_t alignment, uint64_t isWrite);

  /// Returns a 32-bit result, and above it whether a shuffle's source lane was in range. `site`
  /// numbers the instruction, and the last four are its operands.
  uint64_t (*meet)(uint64_t site, Meeting meeting, uint64_t mask, uint64_t value, uint64_t lane,
                   uint64_t clamp);

  uint64_t (*readRegister)(Register which);
};

struct Kernel {
  const char* name;
  void (*runThread)(const uint64_t* arguments);
  /// A character for each parameter: kNoAlias, or another.
  const char* parameters;
  uint64_t maxThreads;
  uint64_t hasMeetings;
};
constexpr char kNoAlias = 'n';

/// An array in shared memory, or a table of constants.
struct Variable {
  const char* name;
  /// Null for shared memory.
  void* constants;
  uint64_t bytes;
  uint64_t alignment;
};

// The symbols of the shared object. The loader fills in the hooks, and each array ends with a null
// name.
constexpr const char* kHooksSymbol = "tb_hooks";
constexpr const char* kKernelsSymbol = "tb_kernels";
constexpr const char* kVariablesSymbol = "tb_variables";

} // namespace tb::test::abi
