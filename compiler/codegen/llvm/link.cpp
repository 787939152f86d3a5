#include "compiler/codegen/llvm/link.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <vector>

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace tb::cpu {
namespace {

Error runLld(ArrayRef<std::string> inputs, const std::string& output) {
  // -Bsymbolic binds kernels to their own helpers, whatever else the process has loaded.
  std::vector<const char*> arguments = {"ld.lld", "-shared",     "-Bsymbolic", "--threads=1",
                                        "-z",     "noexecstack", "-o",         output.c_str()};
  for (const std::string& input : inputs)
    arguments.push_back(input.c_str());
  std::string messages;
  raw_string_ostream stream(messages);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return createStringError(StringRef(messages).trim());
  return Error::success();
}

Error writeFile(StringRef path, StringRef bytes) {
  std::error_code failure;
  raw_fd_ostream file(path, failure);
  if (!failure) {
    file << bytes;
    file.close();
    failure = file.error();
    file.clear_error();
  }
  return failure ? createFileError(path, failure) : Error::success();
}

} // namespace

Expected<std::string> linkSharedObject(ArrayRef<std::string> objects) {
  // lld reads and writes only files.
  SmallString<128> folder;
  if (std::error_code failure = sys::fs::createUniqueDirectory("tbc", folder)) {
    sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
    return createStringError("cannot make a temporary folder in " + folder + ": " +
                             failure.message() + "; set TMPDIR to a folder that can be written");
  }
  scope_exit removeFolder([&] { std::ignore = sys::fs::remove_directories(folder); });

  std::vector<std::string> inputs;
  for (const std::string& object : objects) {
    inputs.push_back((folder + "/" + Twine(inputs.size()) + ".o").str());
    if (Error error = writeFile(inputs.back(), object))
      return error;
  }
  const std::string output = (folder + "/kernels.so").str();
  if (Error error = runLld(inputs, output))
    return error;
  auto linked = MemoryBuffer::getFile(output);
  if (!linked)
    return createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

} // namespace tb::cpu
