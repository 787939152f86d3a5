#pragma once

#include "llvm/Support/Error.h"

#include <string>

namespace tb {

/// A temporary folder, for the tools that read and write only files.
class ScratchFolder {
public:
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  /// Returns what `work` does. The folder is gone afterwards.
  static llvm::Expected<std::string>
  with(llvm::function_ref<llvm::Expected<std::string>(const ScratchFolder&)> work);

  std::string pathOf(const llvm::Twine& name) const { return (path_ + "/" + name).str(); }
  llvm::Error write(const llvm::Twine& name, llvm::StringRef bytes) const;
  llvm::Expected<std::string> read(const llvm::Twine& name) const;

private:
  explicit ScratchFolder(llvm::StringRef path) : path_(path) {}
  ~ScratchFolder();

  std::string path_;
};

} // namespace tb
