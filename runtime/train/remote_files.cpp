#include "runtime/train/remote_files.h"

#include "runtime/comm/watchdog.h"
#include "runtime/storage/hub.h"
#include "runtime/storage/s3_cache.h"
#include "runtime/storage/uploader.h"
#include "runtime/train/preemption.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

/// Well within the time that the other ranks give rank 0 to end a job.
constexpr std::chrono::seconds kSalvageTime{10};

/// Such as "s3://". Empty for a local path.
std::string schemeOf(const fs::path& path) {
  const std::string& text = path.native();
  const auto end = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0; });
  const size_t length = end - text.begin();
  return length > 0 && text.substr(length).starts_with("://") ? text.substr(0, length) + "://" : "";
}

bool isUrl(const fs::path& path) { return !schemeOf(path).empty(); }

/// Otherwise a URL would pass for a local path, and results would land in a folder named `gs:`.
void checkSchemes(const RunOptions& options) {
  auto check = [&](const char* option, const fs::path& path, std::vector<std::string> schemes) {
    if (!isUrl(path))
      return;
    if (std::ranges::count(schemes, schemeOf(path)) == 0) {
      schemes.insert(schemes.begin(), "a local path");
      throw Error("{} takes {}, not {}", option, fmt::join(schemes, " or "), schemeOf(path));
    }
    if (options.cache.empty())
      throw Error("{} {} needs a local folder to copy to, and there is no HOME; give --cache",
                  option, schemeOf(path));
  };
  check("--data", options.data, {"s3://"});
  check("--eval-data", options.evalData, {"s3://"});
  check("--out", options.out, {"s3://"});
  check("--init", options.init, {"s3://", "hf://"});
  check("--dump-state", options.dumpState, {});
  check("--cache", options.cache, {});
  check("--plans", options.cuda.plans, {});
}

} // namespace

RemoteFiles::RemoteFiles(Log& log) : log_(log) {}

RemoteFiles::~RemoteFiles() = default;

RunOptions RemoteFiles::fetch(RunOptions options, Communicator& communicator) {
  checkSchemes(options);
  if (communicator.isRoot() && isUrl(options.out)) {
    const LongWork copying(communicator.watchdog());
    uploader_ = std::make_unique<storage::Uploader>(options.out, options.cache, log_);
    log_.info("the local copy of {} is {}", options.out.string(), uploader_->folder().string());
    options.out = uploader_->folder();
  }
  for (fs::path* data : {&options.data, &options.evalData})
    if (!data->empty())
      *data = fetchData(*data, options.cache, communicator);
  return options;
}

fs::path RemoteFiles::fetchWeights(const RunOptions& options, Communicator& communicator) {
  if (!communicator.isRoot() || !isUrl(options.init))
    return options.init;
  const LongWork copying(communicator.watchdog());
  if (schemeOf(options.init) == "hf://")
    return storage::fetchFromHub(options.init, options.cache, {log_});
  copies_.push_back(
      storage::fetchFromS3(options.init, storage::Expect::File, options.cache, {log_}));
  return copies_.back().path;
}

fs::path RemoteFiles::fetchData(const fs::path& data, const fs::path& cache,
                                Communicator& communicator) {
  fs::path local = data;
  if (isUrl(data) && communicator.hostRanks().front() == communicator.rank()) {
    const LongWork copying(communicator.watchdog());
    copies_.push_back(storage::fetchFromS3(data, storage::Expect::FileOrFolder, cache, {log_}));
    local = copies_.back().path;
  }
  std::array<char, PATH_MAX> mine{};
  local.native().copy(mine.data(), mine.size() - 1);
  const auto first = gatherOnHost(communicator, mine).front();
  return isUrl(data) ? first.data() : data;
}

void RemoteFiles::startUploads(Watchdog& watchdog) {
  if (!uploader_)
    return;
  const LongWork claiming(watchdog);
  // A run whose results can go nowhere stops as if it were preempted, and then fails to upload.
  uploader_->start(requestStop, stopIsRequested);
  uploading_ = true;
}

void RemoteFiles::finishUploads(Watchdog& watchdog) {
  if (!uploading_)
    return;
  const LongWork uploading(watchdog);
  uploader_->finish();
}

void RemoteFiles::salvage() {
  if (uploading_)
    uploader_->finishWithin(kSalvageTime);
}

} // namespace tb::runtime
