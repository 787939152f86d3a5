#include "runtime/train/run.h"

#include "runtime/report/format.h"
#include "runtime/report/profile_table.h"
#include "runtime/report/progress.h"
#include "runtime/support/error.h"
#include "runtime/train/initial_weights.h"
#include "runtime/train/loss_scale.h"
#include "runtime/train/placement.h"
#include "runtime/train/state.h"
#include "runtime/train/training.h"
#include "runtime/train/verification.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace tb::runtime {
namespace {

std::string_view modeName(Mode mode) {
  if (mode == Mode::Train)
    return "train";
  return mode == Mode::Eval ? "eval" : "predict";
}

void checkOptions(const Artifact& artifact, const RunOptions& options) {
  const std::string_view mode = modeName(options.mode);
  if (options.init.empty() && !options.initExclude.empty())
    throw Error("--init-exclude needs --init");
  std::error_code ignored;
  for (const std::filesystem::path& input :
       {std::filesystem::path(artifact.name()), options.init, options.data, options.evalData})
    if (std::filesystem::equivalent(options.dumpState, input, ignored))
      throw Error("--dump-state would overwrite {}, which this run reads", input.string());
  if (options.mode == Mode::Train) {
    if (!options.evalData.empty() && options.data.empty())
      throw Error("--eval-data needs --data to train on, or --mode eval");
    if (!options.evalData.empty() && !artifact.hasEntry("eval"))
      throw Error("--eval-data was given, but the model in {} defines no evaluation",
                  artifact.name());
    return;
  }
  if (!artifact.hasEntry(mode))
    throw Error("--mode {0}: the model in {1} does not define `{0}`", mode, artifact.name());
  if (options.data.empty() && options.evalData.empty())
    throw Error("--mode {} needs --data", mode);
  if (options.steps)
    throw Error("--steps counts updates, and --mode {} makes none", mode);
  if (options.mode == Mode::Predict && options.out.empty())
    throw Error("--mode predict needs --out, the folder to write the predictions to");
}

void checkVerifyOptions(const RunOptions& options, int ranks) {
  if (ranks > 1)
    throw Error("--verify takes one rank; run it without mpirun");
  if (options.steps == 0)
    throw Error("--verify needs at least one step");
  const std::pair<bool, const char*> conflicts[] = {
      {options.device == "cpu", "--device cpu"},    {options.mode != Mode::Train, "--mode"},
      {!options.evalData.empty(), "--eval-data"},   {!options.out.empty(), "--out"},
      {!options.dumpState.empty(), "--dump-state"}, {options.profile, "--profile"}};
  for (const auto& [isGiven, option] : conflicts)
    if (isGiven)
      throw Error("--verify only compares the GPU with the CPU, and does not go with {}", option);
}

void checkSameArtifact(const Artifact& artifact, Communicator& communicator) {
  const std::vector<uint64_t> checksums = gatherOne(communicator, artifact.checksum());
  for (size_t rank = 1; rank < checksums.size(); ++rank)
    if (checksums[rank] != checksums.front())
      throw Error("rank {} has loaded another artifact than rank 0", rank);
}

void logModel(const Artifact& artifact, const RunOptions& options,
              std::span<const Setting> settings, Log& log) {
  const schema::Program& program = artifact.program();
  size_t parameters = 0;
  for (const Variable& variable : artifact.variables(schema::Role::Param))
    parameters += variable.frozen ? 0 : variable.elements();
  log.info("model: {}, {} parameters, a batch of {} a rank, in {}", program.name()->string_view(),
           parameters, program.batch(), typeName(program.precision()));
  log.record(fmt::format("artifact: {}, checksum {:016x}, from tbc {}", artifact.name(),
                         artifact.checksum(), program.compiler_version()->string_view()));
  for (const schema::Constant* constant : *program.constants())
    log.record(fmt::format("constant: {}={}", constant->name()->string_view(),
                           constant->value()->string_view()));
  std::string values;
  for (const Setting& setting : settings)
    values += fmt::format("{}={} ", setting.variable.name, setting.text());
  log.info("settings: {}seed={}", values, options.seed);
}

template <typename T>
T* pointerTo(std::optional<T>& value) {
  return value ? &*value : nullptr;
}

/// The stages of a run, in the order of its members and then of `execute`.
class Run {
public:
  Run(const Artifact& artifact, const RunOptions& options, std::span<const Setting> settings,
      Communicator& communicator, Log& log)
      : options_(options), settings_(settings), placement_(artifact, options, communicator, log),
        data_(openData(artifact, options, communicator, log)),
        device_(placement_.createDevice(hostMemoryNeed(artifact, communicator))),
        session_{artifact, options, *device_, communicator, log, placement_.threads().loader} {}

  void execute() {
    for (const Setting& setting : settings_)
      writeNumbers(*device_, setting.variable, setting.values);
    if (options_.verify) {
      runVerification();
      return;
    }
    Json results = options_.mode == Mode::Train ? runTraining() : runInference();
    if (!options_.dumpState.empty() && session_.communicator.isRoot())
      saveAllVariables(session_, options_.dumpState);
    if (options_.profile)
      for (const std::string& line : formatProfile(device_->profile()))
        session_.log.info("{}", line);
    writeSummary(results);
  }

private:
  /// Batches, and the copies from which rank 0 writes files. Data sets are open already.
  MemoryNeed hostMemoryNeed(const Artifact& artifact, const Communicator& communicator) const {
    MemoryNeed need;
    for (const std::optional<Split>* split : {&data_.train, &data_.eval})
      if (*split)
        need.scaling += loaderMemoryBytes((*split)->spec, placement_.threads().loader);
    const bool synthetic = !data_.train && !data_.eval;
    for (const Variable& variable : artifact.variables()) {
      const bool input = variable.role == schema::Role::Input;
      const bool saved =
          !options_.dumpState.empty() || (variable.isWeight() && !options_.out.empty());
      if ((input && synthetic) || (saved && communicator.isRoot()))
        (input ? need.scaling : need.fixed) += variable.bytes();
    }
    return need;
  }

  void initialize(int64_t stepsPerEpoch) {
    session_.setContext("run.seed", options_.seed);
    session_.setContext("run.rank", session_.communicator.rank());
    session_.setContext("run.ranks", session_.communicator.ranks());
    session_.setContext("run.steps_per_epoch", stepsPerEpoch);
    device_->run("init");
    if (!options_.init.empty())
      loadInitialWeights(session_);
    if (options_.mode == Mode::Train)
      device_->run("init_optimizer");
    if (session_.communicator.isRoot())
      prepareOutputs();
    // No rank starts before rank 0 has a log to record its failure in.
    session_.communicator.barrier();
  }

  void prepareOutputs() {
    if (!options_.out.empty())
      directory_.emplace(options_.out, session_.log);
    if (!options_.dumpState.empty())
      checkWritable(options_.dumpState);
  }

  TrainingPlan startTraining() {
    const double epochs = readNumbers(*device_, session_.artifact.variable("epochs")).at(0);
    const TrainingPlan plan = planTraining(session_, pointerTo(data_.train), epochs);
    initialize(plan.stepsPerEpoch);
    return plan;
  }

  void runVerification() {
    const TrainingPlan plan = startTraining();
    verify(session_, *placement_.createReference(), plan, pointerTo(data_.train));
  }

  Json runTraining() {
    const TrainingPlan plan = startTraining();
    if (data_.train && options_.out.empty())
      session_.log.warn("without --out, the weights will not be saved");

    const Stopwatch stopwatch;
    const TrainingResult result =
        train(session_, plan, pointerTo(data_.train), pointerTo(data_.eval), pointerTo(directory_));
    session_.log.info("{} {} in {}, {} skipped: {} samples/s",
                      data_.train ? "trained for" : "synthetic benchmark of",
                      formatCount(result.steps, "step"), formatDuration(stopwatch.seconds()),
                      result.skippedSteps, formatRate(result.samplesPerSecond));

    Json results = {{"synthetic", !data_.train},
                    {"steps", result.steps},
                    {"skipped_steps", result.skippedSteps},
                    {"samples", result.samples},
                    {"samples_per_sec", result.samplesPerSecond},
                    {"loss", result.loss ? Json(*result.loss) : Json()},
                    {"bytes_sent_per_step", result.bytesSentPerStep}};
    if (result.evaluation)
      results["eval"] = result.evaluation->toJson();
    return results;
  }

  Json runInference() {
    const Split& split = data_.eval.value();
    initialize(session_.stepsPerEpoch(split));
    if (options_.init.empty())
      session_.log.warn("without --init, the weights are untrained");
    if (options_.profile)
      device_->startProfile();

    const bool evaluates = options_.mode == Mode::Eval;
    const Pass pass =
        evaluates ? evaluate(session_, split) : predict(session_, split, pointerTo(directory_));
    session_.log.info("{}: {}, {} samples/s", modeName(options_.mode), pass.toText(),
                      formatRate(pass.samplesPerSecond));
    Json results = {{"steps", 0},
                    {"samples", pass.samples},
                    {"samples_per_sec", pass.samplesPerSecond},
                    {"loss", nullptr},
                    {"bytes_sent_per_step", 0}};
    if (evaluates)
      results["eval"] = pass.toJson();
    return results;
  }

  void writeSummary(const Json& results) {
    const uint64_t peak = std::ranges::max(gatherOne(session_.communicator, peakMemoryBytes()));
    session_.log.info("peak memory: {} a rank", formatBytes(peak));
    if (!directory_)
      return;
    const schema::Program& program = session_.artifact.program();
    Json summary = {{"model", program.name()->str()},
                    {"mode", modeName(options_.mode)},
                    {"device", device_->kind()},
                    {"target", device_->target().name()->str()},
                    {"precision", typeName(program.precision())},
                    {"ranks", session_.communicator.ranks()},
                    {"threads", placement_.threads().compute},
                    {"loader_threads", placement_.threads().loader},
                    {"batch", program.batch()},
                    {"seed", options_.seed},
                    {"peak_memory_bytes", peak}};
    if (const std::optional<uint64_t> bytes = placement_.gpuMemoryBytes()) {
      Json& cuda = summary["cuda"];
      for (const auto& [name, value] : device_->facts())
        cuda[name] = value;
      cuda["tf32"] = options_.cuda.numerics.tf32;
      cuda["deterministic"] = !options_.cuda.numerics.nondeterministic;
      cuda["memory_bytes"] = *bytes;
    }
    summary.update(results);
    for (const Setting& setting : settings_)
      summary["settings"][setting.variable.name] =
          Json::parse(setting.variable.shape.empty() ? setting.text() : "[" + setting.text() + "]");
    directory_->writeSummary(summary);
    session_.log.info("results are in {}", directory_->path().string());
  }

  const RunOptions& options_;
  std::span<const Setting> settings_;
  Placement placement_;
  Data data_;
  std::unique_ptr<Device> device_;
  Session session_;
  std::optional<RunDirectory> directory_;
};

} // namespace

void run(const Artifact& artifact, const RunOptions& options, std::span<const Setting> settings,
         Communicator& communicator, Log& log) {
  if (options.verify)
    checkVerifyOptions(options, communicator.ranks());
  checkOptions(artifact, options);
  checkLossScale(artifact, settings);
  if (!options.out.empty() && communicator.isRoot())
    RunDirectory::checkUnused(options.out);
  checkSameArtifact(artifact, communicator);
  logModel(artifact, options, settings, log);
  Run(artifact, options, settings, communicator, log).execute();
}

} // namespace tb::runtime
