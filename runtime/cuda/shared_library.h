// Tables of NVIDIA's functions, loaded when they are first needed.

#pragma once

#include <string>

namespace tb::runtime::cuda {

/// Stays loaded until the process ends.
class SharedLibrary {
public:
  /// Looks where the system's loader does, and then in the toolkit: $CUDA_HOME if that is set, or
  /// else /usr/local/cuda. `package` says in messages what to install.
  SharedLibrary(std::string soname, std::string package);

  static bool exists(const std::string& soname);

  /// Throws if the library has no such function.
  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol));
  }

  /// Throws an `Error` that gives `problem` and says what to install.
  [[noreturn]] void refuse(const std::string& problem) const;

private:
  void* address(const char* symbol) const;

  std::string soname_;
  std::string package_;
  void* handle_;
};

/// Throws unless `status` means success. Each library defines it for its own type.
template <typename Status>
void checkStatus(Status status, const char* function);

/// A function whose calls throw if it fails.
template <typename Function>
struct Checked;

template <typename Status, typename... Parameters>
struct Checked<Status(Parameters...)> {
  void operator()(Parameters... arguments) const { checkStatus(unchecked(arguments...), name); }

  Status (*unchecked)(Parameters...);
  const char* name;
};

/// Spells a version that counts `majorUnit` for each major and `minorUnit` for each minor release.
std::string formatVersion(size_t version, size_t majorUnit, size_t minorUnit);

} // namespace tb::runtime::cuda

// These declare a member of a table that has a `library`. Many of the functions' names are macros
// for versioned symbols, and the bare symbol has an older ABI, so names are quoted once expanded.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define TB_QUOTE(name) #name
#define TB_PLAIN(name) decltype(::name)* name = library.find<decltype(::name)>(TB_QUOTE(name))
#define TB_CHECKED(name)                                                                           \
  Checked<decltype(::name)> name { library.find<decltype(::name)>(TB_QUOTE(name)), #name }
// NOLINTEND(bugprone-macro-parentheses)
