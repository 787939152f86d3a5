// Reads running text for a language model, such as the Penn Treebank's three files.
//
// The words are cut into one stretch for each row of a batch on each rank. Samples go through the
// stretches side by side, so each row of a batch goes on from the same row of the batch before.

#include "runtime/data/corpus.h"
#include "runtime/data/folders.h"
#include "runtime/data/reader.h"
#include "runtime/data/stage_arguments.h"
#include "runtime/data/text.h"
#include "runtime/support/digest.h"

#include <array>
#include <cstring>
#include <regex>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

enum Field : uint8_t { kWords, kTargets, kScored, kStarts, kFields };

/// How far below the path to look: the Treebank's archive has simple-examples/data.
constexpr int kMaxDepth = 2;

/// The file of `folder` that has `split` as a part of its name, as in ptb.valid.txt. The shortest
/// name wins, which passes over ptb.char.valid.txt.
std::optional<fs::path> findFile(const fs::path& folder, std::string_view split) {
  const std::regex pattern(fmt::format(R"(([^.].*[._-])?({})(\.(txt|tokens|raw))*)", split));
  std::vector<std::pair<size_t, fs::path>> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder))
    if (const std::string name = entry.path().filename();
        !entry.is_directory() && std::regex_match(toLower(name), pattern))
      found.emplace_back(name.size(), folder / name);
  return found.empty() ? std::nullopt : std::optional(std::ranges::min(found).second);
}

std::optional<fs::path> findTrainingFile(const fs::path& folder, int depth = 0) {
  std::optional<fs::path> found = findFile(folder, "train|training");
  if (found || depth == kMaxDepth)
    return found;
  for (const std::string& name : subfolderNames(folder)) {
    const std::optional<fs::path> below = findTrainingFile(folder / name, depth + 1);
    if (found && below)
      throw Error("both {} and {} are training texts; give the folder of one", found->string(),
                  below->string());
    found = found ? found : below;
  }
  return found;
}

fs::path trainingFileOf(const fs::path& path) {
  if (!fs::is_directory(path))
    return path;
  if (std::optional<fs::path> file = findTrainingFile(path))
    return *file;
  throw Error("{} holds no training text, such as ptb.train.txt; to use a file of another name, "
              "give its own path",
              path.string());
}

/// A text that is scored must be numbered like the one that was trained on.
fs::path vocabularyFileOf(const DataRequest& request) {
  if (!request.options.trainingPath.empty())
    return trainingFileOf(request.options.trainingPath);
  if (request.spec.purpose == Purpose::Train || fs::is_directory(request.path))
    return trainingFileOf(request.path);
  if (std::optional<fs::path> beside = findFile(request.path.parent_path(), "train|training"))
    return *beside;
  throw Error("the words of {} are numbered by the training text, and there is none beside it; "
              "give that as --data, and this as --eval-data",
              request.path.string());
}

std::optional<fs::path> textFileOf(const DataRequest& request) {
  const Purpose purpose = request.spec.purpose;
  if (!fs::is_directory(request.path))
    return purpose == Purpose::Validate ? std::nullopt : std::optional(request.path);
  if (purpose == Purpose::Train)
    return trainingFileOf(request.path);
  const fs::path folder = findTrainingFile(request.path).value_or(request.path / "").parent_path();
  std::optional<fs::path> file = findFile(folder, "val|valid|validation|dev");
  return file ? file : findFile(folder, "test");
}

/// The words of a sample.
int64_t lengthOf(const DataSpec& spec) {
  const StageArguments none(spec.stages.front(), {});
  const std::vector<InputSpec>& inputs = spec.inputs;
  const auto is = [&](Field field, ElementType type, size_t rank) {
    return inputs[field].type == type && inputs[field].shape.size() == rank &&
           (rank == 0 || inputs[field].shape == inputs[kWords].shape);
  };
  if (spec.stages.size() > 1 || inputs.size() != kFields || !is(kWords, ElementType::I32, 1) ||
      !is(kTargets, ElementType::I32, 1) || !is(kScored, ElementType::Bool, 1) ||
      !is(kStarts, ElementType::Bool, 0))
    throw Error("the model's inputs are not those that `text_set` gives");
  return inputs[kWords].shape.front();
}

class TextDataset final : public Dataset {
public:
  TextDataset(IndexReader& index, const DataSpec& spec)
      : path_(index.readPath()), remark_(index.read()), ids_(index.read<std::vector<int32_t>>()),
        length_(lengthOf(spec)), stretches_(spec.batch * spec.ranks) {
    const int64_t words = std::ssize(ids_);
    Digest digest = Digest().add(ids_);
    // Training drops what would leave a batch ragged. Evaluation scores each word but the first.
    if (spec.purpose == Purpose::Train) {
      stretchWords_ = words / stretches_;
      steps_ = (stretchWords_ - 1) / length_;
      // Cut otherwise, it is other samples.
      digest.add(std::array{stretches_, length_});
    } else {
      stretchWords_ = (words - 2) / stretches_ + 1;
      steps_ = words < 2 ? 0 : (stretchWords_ - 1) / length_ + 1;
    }
    fingerprint_ = digest.value();
    if (steps_ < 1)
      throw Error("{} has {}, too few for one step of {} in each of {}; use fewer ranks, or "
                  "compile with a smaller -D batch",
                  path_.string(), counted(ids_.size(), "word", "words"), length_,
                  counted(stretches_, "row", "rows"));
  }

  int64_t size() const override { return steps_ * stretches_; }

  void read(int64_t sample, Random /*random*/,
            std::span<const std::span<std::byte>> inputs) const override {
    const int64_t first = firstWordOf(sample);
    const int64_t end = std::min((sample % stretches_ + 1) * stretchWords_, std::ssize(ids_) - 1);
    const auto put = [&](Field field, int64_t place, int64_t word) {
      std::memcpy(&inputs[field][place * sizeof(int32_t)], &ids_[word % ids_.size()],
                  sizeof(int32_t));
    };
    for (int64_t place = 0; place < length_; ++place) {
      put(kWords, place, first + place);
      put(kTargets, place, first + place + 1);
      inputs[kScored][place] = static_cast<std::byte>(first + place < end);
    }
    inputs[kStarts][0] = static_cast<std::byte>(sample < stretches_);
  }

  std::string sampleName(int64_t sample) const override {
    return fmt::format("{}, from word {}", path_.string(), firstWordOf(sample) + 1);
  }

  std::string description() const override {
    return fmt::format("{} words of {}, in {}; {}", ids_.size(), path_.string(),
                       counted(stretches_, "stretch", "stretches"), remark_);
  }

  uint64_t fingerprint() const override { return fingerprint_; }
  bool keepsOrder() const override { return true; }
  int64_t rowsSideBySide() const override { return stretches_; }

private:
  int64_t firstWordOf(int64_t sample) const {
    return sample % stretches_ * stretchWords_ + sample / stretches_ * length_;
  }

  fs::path path_;
  std::string remark_;
  std::vector<int32_t> ids_;
  int64_t length_;
  int64_t stretches_;
  int64_t stretchWords_ = 0;
  int64_t steps_ = 0;
  uint64_t fingerprint_ = 0;
};

bool recognisesText(const DataRequest& request) {
  return request.spec.stages.front().name == "text";
}

bool indexText(const DataRequest& request, IndexWriter& index) {
  lengthOf(request.spec);
  const std::optional<fs::path> file = textFileOf(request);
  if (!file)
    return false;
  const fs::path training = vocabularyFileOf(request);
  const Vocabulary vocabulary(training);
  if (const int64_t limit = request.spec.inputs[kWords].limit;
      limit > 0 && vocabulary.size() > limit)
    throw Error("{} has {} different words, but the model takes {}; compile it with a higher "
                "limit, which for a language model is `-D vocabulary={}`",
                training.string(), vocabulary.size(), limit, vocabulary.size());

  const auto [ids, unknown] = vocabulary.encode(*file);
  std::string remark = fmt::format("a vocabulary of {}", vocabulary.size());
  if (unknown > 0)
    remark += fmt::format(", which leaves out {}", counted(unknown, "word", "words"));
  index.writePath(*file);
  index.write(remark);
  index.write(ids);
  return true;
}

std::unique_ptr<Dataset> openText(IndexReader& index, const DataSpec& spec) {
  return std::make_unique<TextDataset>(index, spec);
}

} // namespace

const Reader kTextReader = {"text", recognisesText, indexText, openText};

} // namespace tb::runtime
