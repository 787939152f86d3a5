#include "compiler/codegen/llvm/link.h"

#include "compiler/codegen/llvm/scratch_folder.h"

#include "lld/Common/Driver.h"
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

} // namespace

Expected<std::string> linkSharedObject(ArrayRef<std::string> objects) {
  return ScratchFolder::with([&](const ScratchFolder& folder) -> Expected<std::string> {
    std::vector<std::string> inputs;
    for (const std::string& object : objects) {
      const std::string name = std::to_string(inputs.size()) + ".o";
      if (Error error = folder.write(name, object))
        return error;
      inputs.push_back(folder.pathOf(name));
    }
    if (Error error = runLld(inputs, folder.pathOf("kernels.so")))
      return error;
    return folder.read("kernels.so");
  });
}

} // namespace tb::cpu
