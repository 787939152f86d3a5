// Compiles some of the tests' programs for a GPU, writes the files that files.h describes, and
// prints their names in the order of the selection.

#include "compiler/pipeline.h"
#include "runtime/support/error.h"
#include "runtime/support/safetensors.h"
#include "test/gpu_programs/files.h"
#include "test/gpu_programs/selection.h"
#include "test/unit/programs/on_device.h"

#include <CLI/CLI.hpp>

#include <deque>

namespace tb::test {
namespace {

using namespace exported;
using runtime::Error;

void writeValues(const Program& program, const runtime::Artifact& artifact,
                 const std::filesystem::path& path) {
  std::deque<std::vector<std::byte>> contents;
  runtime::NamedTensors tensors;
  auto add = [&](const char* prefix, const std::string& name, const reference::Tensor& tensor) {
    const runtime::Variable& variable = artifact.variable(name);
    tensors[prefix + name] = {runtime::elementType(variable.dtype), variable.shape,
                              contents.emplace_back(toBytes(variable, tensor))};
  };
  for (const auto& [name, tensor] : program.inputs)
    add(kInputPrefix, name, tensor);
  for (const auto& [name, tensor] : interpret(program)) {
    const auto input = tensors.find(kInputPrefix + name);
    if (input == tensors.end() ||
        !std::ranges::equal(input->second.bytes, toBytes(artifact.variable(name), tensor)))
      add(kExpectedPrefix, name, tensor);
  }
  const Tolerance& tolerance = program.tolerance;
  runtime::writeSafetensors(path, tensors,
                            {{kEntryKey, kEntry.str()},
                             {kRelativeKey, fmt::to_string(tolerance.relative)},
                             {kFloorKey, fmt::to_string(tolerance.floor)},
                             {kPerTensorKey, tolerance.perTensor ? "1" : "0"}});
}

void write(const Candidate& candidate, const std::filesystem::path& folder, bool withLlvm) {
  auto checked = [&](mlir::FailureOr<std::string> result) {
    if (mlir::failed(result))
      throw Error("cannot compile {}", candidate.name);
    return std::move(*result);
  };
  const CompileOptions options{.targets = {candidate.level}, .toolkit = cuda::Toolkit::find()};
  const mlir::ModuleOp module = *candidate.program.module;
  const std::string stem = folder / candidate.name;
  const std::string artifact = checked(compile(module, options));
  runtime::writeFileAtomically(stem + kArtifactExtension, artifact);
  writeValues(candidate.program, runtime::Artifact::fromBytes(artifact), stem + kValuesExtension);
  if (withLlvm)
    runtime::writeFileAtomically(stem + ".ll",
                                 checked(compileToText(module, Stage::Llvm, options)));
}

int exportPrograms(int argc, char** argv) {
  std::filesystem::path folder;
  int64_t budgetBytes = 0;
  bool withLlvm = false;
  CLI::App app("Exports the tests' programs, for run-programs to run on a GPU.");
  app.add_option("folder", folder, "Where to write them")->required();
  app.add_option("bytes", budgetBytes, "How large their variables may be in all")->required();
  app.add_flag("--llvm", withLlvm, "Also write NAME.ll, for host-kernels");
  CLI11_PARSE(app, argc, argv);

  const std::vector<Candidate> candidates = listCandidates();
  const Selection selection = select(candidates, budgetBytes);
  std::filesystem::create_directories(folder);
  for (const Candidate* candidate : selection.programs) {
    write(*candidate, folder, withLlvm);
    fmt::print("{}\n", candidate->name);
  }
  fmt::print(stderr, "exported {} of {} programs\n", selection.programs.size(), candidates.size());
  for (const std::string& feature : selection.missed)
    fmt::print(stderr, "no room for: {}\n", feature);
  return 0;
}

} // namespace
} // namespace tb::test

int main(int argc, char** argv) {
  try {
    return tb::test::exportPrograms(argc, argv);
  } catch (const std::exception& error) {
    llvm::errs() << "export-programs: error: " << error.what() << '\n';
    return 1;
  }
}
