#include "runtime/storage/download.h"

#include "runtime/support/files.h"

#include <algorithm>

namespace tb::runtime::storage {
namespace {

class Download {
public:
  Download(const Source& source, const std::filesystem::path& path, const ByteCounter& count)
      : source_(source), path_(path), count_(count) {}

  void attempt() {
    if (received_ >= source_.size)
      discard();
    try {
      receive();
    } catch (PassingError& error) {
      error.madeProgress = received_ > furthest_;
      furthest_ = std::max(furthest_, received_);
      throw;
    }
    if (digest_ && digest_->hex() != expected_)
      throw PassingError("what arrived does not have the checksum that the server gives");
    file_->commit();
  }

private:
  void receive() {
    Request request;
    if (received_ > 0)
      request.headers.push_back(fmt::format("Range: bytes={}-", received_));
    bool begun = false;
    request.sink = [&](const Response& response, std::string_view piece) {
      if (!std::exchange(begun, true))
        begin(response);
      append(piece);
    };
    const Response response = source_.get(std::move(request));
    if (!begun)
      begin(response);
    if (received_ != source_.size)
      throw PassingError("only {} of its {} bytes arrived", received_, source_.size);
  }

  /// A server is free to ignore the range, and send all.
  void begin(const Response& response) {
    if (response.status == PartialContent) {
      if (file_ &&
          response.header("content-range").starts_with(fmt::format("bytes {}-", received_)))
        return;
      discard();
      throw PassingError("the server sent another range than was asked for");
    }
    discard();
    file_.emplace(path_);
    if (const std::optional<Checksum> checksum = source_.checksum(response)) {
      digest_.emplace(checksum->hash);
      expected_ = checksum->hex;
    }
  }

  void append(std::string_view piece) {
    if (piece.size() > source_.size - received_) {
      discard();
      throw PassingError("more than its {} bytes arrived", source_.size);
    }
    file_->write(piece);
    if (digest_)
      digest_->add(piece);
    received_ += piece.size();
    count_(static_cast<int64_t>(piece.size()));
  }

  void discard() {
    count_(-static_cast<int64_t>(std::exchange(received_, 0)));
    file_.reset();
    digest_.reset();
  }

  const Source& source_;
  const std::filesystem::path& path_;
  const ByteCounter& count_;
  std::optional<AtomicFile> file_;
  std::optional<Hasher> digest_;
  std::string expected_;
  uint64_t received_ = 0;
  /// The most that any failed attempt has left.
  uint64_t furthest_ = 0;
};

} // namespace

void download(const Source& source, const std::filesystem::path& path, const Patience& patience,
              const ByteCounter& count) {
  Download copy(source, path, count);
  patience.retry("download " + source.name, [&] { copy.attempt(); });
}

} // namespace tb::runtime::storage
