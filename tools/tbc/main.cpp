// The compiler's command line.

#include "tools/tbc/commands.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

namespace tb::tbc {
namespace {

/// An unset shell variable must not pass for an option that was left out.
std::string refuseEmpty(const std::string& text) {
  return text.empty() ? "the value is empty" : "";
}

void addSourceOptions(CLI::App& command, SourceArguments& source) {
  command
      .add_option("model", source.path, "A .tb file, the name of a shipped model, or a .mlir stage")
      ->required()
      ->type_name("FILE");
  command
      .add_option(
          "-D,--define", source.defines,
          "Set a constant, or a setting's default; any model takes compress=topk and the like")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command.add_flag("--ema", source.ema,
                   "Keep a moving average of the weights; see --ema-decay in tbrun");
  command.add_flag("--clip", source.clip,
                   "Clip the gradients' joint norm; see --clip-norm in tbrun");
  const auto addPatterns = [&](const char* name, std::vector<std::string>& patterns,
                               const char* help) {
    command.add_option(name, patterns, help)
        ->type_name("PATTERN")
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  addPatterns("--freeze", source.freeze,
              "Parameters or layers to leave untrained, such as 'layer1.*'");
  addPatterns("--train-only", source.trainOnly, "Freeze all but these, such as fc");
}

void addCompileOptions(CLI::App& command, CompileArguments& arguments) {
  addSourceOptions(command, arguments.source);
  command
      .add_option("-o,--output", arguments.output,
                  "Default: the model's name with .bin; with --emit, standard output")
      ->type_name("FILE");
  command
      .add_option("--precision", arguments.precision,
                  "f32 (the default), or bf16 or f16 for mixed precision")
      ->type_name("TYPE");
  command
      .add_option("--loss-scale", arguments.lossScale,
                  "A fixed number, dynamic or none; default: dynamic in f16, else none")
      ->type_name("SCALE");
  command
      .add_option("--target", arguments.targets,
                  "cpu (this one), cpu:x86-64-v3, cuda, cuda:sm_90, ...; default: this CPU, AVX2 "
                  "and, with the toolkit, cuda")
      ->type_name("LIST")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option("--memory-limit", arguments.memoryLimit,
                  "Compute activations again until a rank's arena fits, such as 1500M")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""));
  command
      .add_option("--emit", arguments.stage,
                  fmt::format("Write a stage as text instead: {}", fmt::join(stageNames(), ", ")))
      ->type_name("STAGE");
  command.add_flag("--time", arguments.showTimes, "Print the time that each phase takes");
}

int run(int argc, char** argv) {
  CLI::App app("Compiles a .tb model and its training recipe into a program for tbrun.", "tbc");
  app.set_version_flag("--version", "tbc " TB_VERSION);
  app.require_subcommand(0, 1);

  CompileArguments compileArguments;
  CLI::App* compile = app.add_subcommand("compile", "Compile a model into an artifact");
  addCompileOptions(*compile, compileArguments);

  SourceArguments checkArguments;
  CLI::App* check = app.add_subcommand("check", "Report a model's errors without generating code");
  addSourceOptions(*check, checkArguments);

  InspectArguments inspectArguments;
  CLI::App* inspect =
      app.add_subcommand("inspect", "Show an artifact's layers, settings, targets and memory");
  inspect->add_option("artifact", inspectArguments.path, "A file written by tbc compile")
      ->required()
      ->type_name("FILE");
  inspect->add_flag("--json", inspectArguments.json, "Write JSON");

  for (CLI::App* command : {compile, check, inspect})
    for (CLI::Option* option : command->get_options())
      option->check(refuseEmpty);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    throw std::runtime_error(fmt::format("{}; see `tbc {}--help`", error.what(),
                                         commands.empty() ? "" : commands[0]->get_name() + " "));
  }

  if (*compile)
    return runCompile(compileArguments) ? EXIT_SUCCESS : EXIT_FAILURE;
  if (*check)
    return runCheck(checkArguments) ? EXIT_SUCCESS : EXIT_FAILURE;
  if (!*inspect)
    throw std::runtime_error("expected `compile`, `check` or `inspect`; see `tbc --help`");
  runInspect(inspectArguments);
  return EXIT_SUCCESS;
}

} // namespace
} // namespace tb::tbc

int main(int argc, char** argv) {
  try {
    const int status = tb::tbc::run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "tbc: error: " << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
