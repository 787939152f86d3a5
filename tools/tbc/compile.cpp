#include "compiler/pipeline.h"
#include "dsl/frontend.h"
#include "runtime/artifact/artifact.h"
#include "runtime/support/error.h"
#include "runtime/support/files.h"
#include "tools/tbc/commands.h"
#include "tools/tbc/shipped_models.h"
#include "tools/tbc/targets.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

#include <fmt/ranges.h>

namespace fs = std::filesystem;

namespace tb::tbc {
namespace {

using Clock = std::chrono::steady_clock;
using runtime::Error;

/// Whether the file holds a stage as `--emit` writes it, and not a model.
bool isStage(const fs::path& path) { return path.extension() == ".mlir"; }

/// An MLIR context that prints its diagnostics for the author of a model.
class Session {
public:
  Session() {
    context_.printOpOnDiagnostic(false);
    context_.getDiagEngine().registerHandler([](mlir::Diagnostic& diagnostic) {
      if (!mlir::isa<mlir::UnknownLoc>(diagnostic.getLocation()))
        return mlir::failure();
      llvm::errs() << "tbc: error: " << diagnostic << "\n";
      return mlir::success();
    });
  }

  /// Null after an error.
  mlir::OwningOpRef<mlir::ModuleOp> load(const fs::path& path,
                                         const std::vector<std::string>& defines) {
    if (!isStage(path))
      return dsl::loadProgram(path.string(), {.defines = defines}, context_, llvm::errs());
    if (!defines.empty())
      throw Error("-D needs a .tb file; the constants of {} are already fixed", path.string());
    const std::vector<std::byte> bytes = runtime::readFile(path);
    const std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return parseStage(text, path.string(), context_);
  }

private:
  mlir::MLIRContext context_;
  llvm::SourceMgr sources_;
  mlir::SourceMgrDiagnosticHandler handler_{sources_, &context_};
};

void checkPrecision(const std::string& precision) {
  if (precision == "bf16" || precision == "f16")
    throw Error("this tbc cannot compute in {}; use --precision f32", precision);
  if (precision != "f32")
    throw Error("unknown precision `{}`; use --precision f32", precision);
}

std::optional<Stage> stageToEmit(const std::string& name) {
  const std::optional<Stage> stage = findStage(name);
  if (!stage && !name.empty())
    throw Error("cannot emit `{}`; the stages are {}", name, fmt::join(kStageNames, ", "));
  return stage;
}

/// Empty for standard output. A file that cannot be written is refused now, before the work.
fs::path chooseOutput(const CompileArguments& arguments, const fs::path& source) {
  const bool isText = !arguments.stage.empty();
  if (arguments.output == "-" && !isText)
    throw Error("an artifact cannot go to standard output; give -o a file");
  if (arguments.output == "-" || (arguments.output.empty() && isText))
    return {};
  fs::path output = arguments.output.empty() ? source.filename().replace_extension(".bin")
                                             : fs::path(arguments.output);
  std::error_code ignored;
  if (output.extension() == ".tb" || fs::equivalent(output, source, ignored))
    throw Error("will not write to {}: it is the name of a source file", output.string());
  if (fs::exists(output, ignored) && !fs::is_regular_file(output, ignored))
    throw Error("cannot write {}: it is not a regular file", output.string());
  const runtime::AtomicFile probe(output);
  return output;
}

void printTime(llvm::StringRef phase, std::chrono::duration<double> time) {
  fmt::print(stderr, "{:7.2f} s  {}\n", time.count(), std::string_view(phase));
}

} // namespace

std::vector<std::string> stageNames() { return {kStageNames.begin(), kStageNames.end()}; }

bool runCompile(const CompileArguments& arguments) {
  const auto start = Clock::now();
  checkPrecision(arguments.precision);
  const std::optional<Stage> stage = stageToEmit(arguments.stage);
  CompileOptions options{.levels = parseTargets(arguments.targets)};
  const fs::path source = findModel(arguments.source.path);
  const fs::path output = chooseOutput(arguments, source);

  Session session;
  const auto module = session.load(source, arguments.source.defines);
  if (!module)
    return false;
  if (module.get().getBody()->empty())
    throw Error("{} has no {}, so there is nothing to compile", source.string(),
                isStage(source) ? "entry point" : "`train` block");
  if (const auto level = levelOf(*module); level && arguments.targets.empty())
    options.levels = {*level};
  if (arguments.showTimes) {
    options.reportTime = printTime;
    printTime(kStageNames.front(), Clock::now() - start);
  }

  const auto result = stage ? compileToText(*module, *stage, options) : compile(*module, options);
  if (mlir::failed(result))
    return false;
  // What tbrun would refuse is refused here, before a job is queued.
  if (!stage)
    runtime::Artifact::fromBytes(*result, fmt::format("the artifact of {}", source.string()));
  if (output.empty())
    fmt::print("{}", *result);
  else
    runtime::writeFileAtomically(output, *result);
  if (arguments.showTimes)
    printTime("total", Clock::now() - start);
  return true;
}

bool runCheck(const SourceArguments& arguments) {
  Session session;
  const auto module = session.load(findModel(arguments.path), arguments.defines);
  return module && mlir::succeeded(check(*module));
}

} // namespace tb::tbc
