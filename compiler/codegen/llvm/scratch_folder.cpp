#include "compiler/codegen/llvm/scratch_folder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace tb {

Expected<std::string>
ScratchFolder::with(function_ref<Expected<std::string>(const ScratchFolder&)> work) {
  SmallString<128> path;
  if (std::error_code failure = sys::fs::createUniqueDirectory("tbc", path)) {
    sys::path::system_temp_directory(/*erasedOnReboot=*/true, path);
    return createStringError("cannot make a temporary folder in " + path + ": " +
                             failure.message() + "; set TMPDIR to a folder that can be written");
  }
  return work(ScratchFolder(path));
}

ScratchFolder::~ScratchFolder() { std::ignore = sys::fs::remove_directories(path_); }

Error ScratchFolder::write(const Twine& name, StringRef bytes) const {
  std::error_code failure;
  raw_fd_ostream file(pathOf(name), failure);
  if (!failure) {
    file << bytes;
    file.close();
    failure = file.error();
    file.clear_error();
  }
  return failure ? createFileError(pathOf(name), failure) : Error::success();
}

Expected<std::string> ScratchFolder::read(const Twine& name) const {
  auto file = MemoryBuffer::getFile(pathOf(name));
  if (!file)
    return createFileError(pathOf(name), file.getError());
  return (*file)->getBuffer().str();
}

} // namespace tb
