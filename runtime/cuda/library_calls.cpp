#include "runtime/cuda/library_calls.h"

#include "runtime/comm/communicator.h"
#include "runtime/comm/watchdog.h"
#include "runtime/cuda/convolution.h"
#include "runtime/cuda/tuning.h"
#include "runtime/report/format.h"
#include "runtime/report/log.h"
#include "runtime/support/error.h"

#include <algorithm>

namespace tb::runtime::cuda {
namespace {

constexpr int kTimedRuns = 3;

/// The first launch of each kernel that is a library call.
std::map<uint32_t, const schema::Launch*> findCalls(const schema::Target& target) {
  std::map<uint32_t, const schema::Launch*> calls;
  for (const schema::Entry* entry : *target.entries())
    for (const schema::Step* step : *entry->steps())
      if (const auto* launch = step->action_as_Launch();
          launch != nullptr && target.kernels()->Get(launch->kernel())->call() != nullptr)
        calls.emplace(launch->kernel(), launch);
  return calls;
}

/// All that the best plan depends on.
std::string keyOf(const Problem& problem, const Gpu& gpu, const CallSite& site) {
  return fmt::format("{}: {} workspace {}{}{}", gpu.name, problem.description, site.workspaceBytes,
                     site.numerics.tf32 ? " tf32" : "",
                     site.numerics.nondeterministic ? " nondeterministic" : "");
}

Choices broadcastChoices(Communicator& communicator, const Choices& choices) {
  const std::string mine = formatPlans(choices);
  std::vector<char> text(mine.begin(), mine.end());
  broadcastVector(communicator, text);
  return parsePlans({text.data(), text.size()});
}

/// Plans only save time, so trouble with their file never ends a run.
class PlanStore {
public:
  PlanStore(std::filesystem::path path, Log& log) : path_(std::move(path)), log_(log) {}

  Choices read() {
    Choices choices;
    attempt([&] { choices = readPlanFile(path_); });
    return choices;
  }

  void add(const Choices& choices) {
    if (!choices.empty())
      attempt([&] { addToPlanFile(path_, choices); });
    log_.info("plans: {} timed{}", formatCount(std::ssize(choices), "problem"),
              path_.empty() ? ", and not kept" : fmt::format("; all are in {}", path_.string()));
  }

private:
  void attempt(const std::function<void()>& action) {
    try {
      if (!path_.empty())
        action();
    } catch (const Error& error) {
      log_.warn("{}; the next run may choose other plans, and round differently, unless --plans "
                "names a file that can keep them",
                error.what());
      path_.clear();
    }
  }

  std::filesystem::path path_;
  Log& log_;
};

} // namespace

LibraryCalls::LibraryCalls(const schema::Target& target, CUdeviceptr arena, CUstream stream,
                           const Waiter& waiter, const CudaJob& job)
    : target_(target), arena_(arena), site_{stream, arena + target.workspace()->offset(),
                                            target.workspace()->bytes(), job.options.numerics},
      waiter_(waiter) {
  loadLibraries();
  if (!cudnn_ && !cublas_)
    return;
  Choices known;
  if (job.communicator.isRoot()) {
    const LongWork tuning(job.communicator.watchdog());
    PlanStore store(job.options.plans, job.log);
    if (job.plans != nullptr)
      known = *job.plans;
    known.merge(store.read());
    store.add(choosePlans(job, known));
  }
  if (job.communicator.ranks() > 1)
    known = broadcastChoices(job.communicator, known);
  if (!job.communicator.isRoot())
    choosePlans(job, known);
}

void LibraryCalls::loadLibraries() {
  for (const schema::Kernel* kernel : *target_.kernels()) {
    if (kernel->call_as_Convolution() != nullptr && !cudnn_)
      cudnn_.emplace(createCudnnHandle(site_.stream));
    if (kernel->call_as_Matmul() != nullptr && !cublas_)
      cublas_.emplace(createCublasHandle());
  }
}

/// Returns the choices that were not `known`, and adds them to those.
Choices LibraryCalls::choosePlans(const CudaJob& job, Choices& known) {
  Choices fresh;
  int64_t lastResorts = 0;
  for (const auto& [kernel, launch] : findCalls(target_)) {
    const Problem problem = problemOf(*target_.kernels()->Get(kernel));
    const std::string key = keyOf(problem, job.gpu, site_);
    const std::string what = "the " + problem.description;
    const Operands operands = operandsOf(*launch);
    Plan plan = findPlan(problem, known[key]);
    if (!plan) {
      // A rank whose GPU is unlike rank 0's could not keep what it measured, so it calls all
      // candidates a tie and takes the same one in every run.
      Choice choice = fastestPlan(
          problem, [&](const Plan& candidate) { candidate(operands); },
          [&](const Plan& candidate) {
            return job.communicator.isRoot() ? measure(candidate, operands, what) : 0;
          });
      known[key] = fresh[key] = choice.id;
      plan = std::move(choice.plan);
    }
    plan(operands);
    waiter_.forStream(site_.stream, what);
    plans_[kernel] = std::move(plan);
    if (job.plans != nullptr)
      (*job.plans)[key] = known[key];
    const bool isLastResort =
        std::ranges::find(problem.candidates, known[key], &Candidate::id)->isLastResort;
    lastResorts += isLastResort ? 1 : 0;
    job.log.record(fmt::format("plan: {}: {}{}", problem.description, known[key],
                               isLastResort ? " (fallback)" : ""));
  }
  if (lastResorts > 0)
    job.log.warn("cuDNN has only a fallback engine, which may be slow, for {}; --tf32, "
                 "--nondeterministic and `tbc compile --precision bf16` allow more",
                 formatCount(lastResorts, "problem"));
  return fresh;
}

Problem LibraryCalls::problemOf(const schema::Kernel& kernel) const {
  if (const auto* convolution = kernel.call_as_Convolution())
    return convolutionProblem(*convolution, cudnn_->get(), site_);
  return matmulProblem(*kernel.call_as_Matmul(), cublas_->get(), site_);
}

Operands LibraryCalls::operandsOf(const schema::Launch& launch) const {
  Operands operands{};
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = arena_ + launch.arguments()->Get(i)->offset();
  return operands;
}

double LibraryCalls::measure(const Plan& plan, const Operands& operands,
                             std::string_view what) const {
  const Event start = createTimingEvent();
  const Event end = createTimingEvent();
  driver().cuEventRecord(start.get(), site_.stream);
  for (int run = 0; run < kTimedRuns; ++run)
    plan(operands);
  driver().cuEventRecord(end.get(), site_.stream);
  waiter_.forEvent(end.get(), what);
  return secondsBetween(start, end) / kTimedRuns;
}

std::function<void()> LibraryCalls::resolve(const schema::Launch& launch) const {
  return [&plan = plans_.at(launch.kernel()), operands = operandsOf(launch)] { plan(operands); };
}

std::vector<std::pair<std::string, std::string>> LibraryCalls::versions() const {
  std::vector<std::pair<std::string, std::string>> versions;
  if (cudnn_)
    versions.emplace_back("cudnn", cudnnVersion());
  if (cublas_)
    versions.emplace_back("cublas", cublasVersion());
  return versions;
}

} // namespace tb::runtime::cuda
