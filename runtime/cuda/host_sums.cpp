#include "runtime/cuda/resources.h"
#include "runtime/cuda/sums.h"

#include <deque>

namespace tb::runtime::cuda {
namespace {

/// The host enqueues work far ahead of the GPU. So a bucket's start only enqueues its copy to the
/// host, and the next wait hands each bucket to MPI as its copy arrives, while the GPU works on.
class HostSums final : public Sums {
public:
  HostSums(CUdeviceptr arena, CUstream stream, const Waiter& waiter, Collectives& collectives)
      : arena_(arena), stream_(stream), waiter_(waiter), collectives_(collectives) {}

  std::string name() const override { return "MPI"; }
  bool areOnDevice() const override { return false; }

  AllReduce& plan(const schema::AllReduceStart& start) override {
    return *buckets_.emplace_back(std::make_unique<Bucket>(*this, start));
  }

private:
  class Bucket final : public AllReduce {
  public:
    Bucket(HostSums& owner, const schema::AllReduceStart& start)
        : owner_(owner), spans_(mergeSpans(start)), memory_(allocatePinned(bytes())),
          sum_(owner.collectives_.planAllReduce(start.dtype(), {{memory_.get(), bytes()}})) {}

    void start() override {
      std::byte* next = memory_.get();
      for (const schema::Span& span : spans_) {
        driver().cuMemcpyDtoHAsync(next, owner_.arena_ + span.offset(), span.bytes(),
                                   owner_.stream_);
        next += span.bytes();
      }
      driver().cuEventRecord(copied_.get(), owner_.stream_);
      owner_.copying_.push_back(this);
    }

    void wait() override {
      for (; !owner_.copying_.empty(); owner_.copying_.pop_front()) {
        const Bucket& bucket = *owner_.copying_.front();
        owner_.waiter_.forEvent(bucket.copied_.get(), "a bucket of gradients");
        bucket.sum_.start();
      }
      sum_.wait();
      const std::byte* next = memory_.get();
      for (const schema::Span& span : spans_) {
        driver().cuMemcpyHtoDAsync(owner_.arena_ + span.offset(), next, span.bytes(),
                                   owner_.stream_);
        next += span.bytes();
      }
    }

  private:
    size_t bytes() const {
      size_t total = 0;
      for (const schema::Span& span : spans_)
        total += span.bytes();
      return total;
    }

    HostSums& owner_;
    std::vector<schema::Span> spans_;
    PinnedMemory memory_;
    AllReduce& sum_;
    Event copied_ = createEvent();
  };

  CUdeviceptr arena_;
  CUstream stream_;
  const Waiter& waiter_;
  Collectives& collectives_;
  std::vector<std::unique_ptr<Bucket>> buckets_;
  /// Those that have started, and that MPI has not been given.
  std::deque<Bucket*> copying_;
};

} // namespace

std::unique_ptr<Sums> createHostSums(CUdeviceptr arena, CUstream stream, const Waiter& waiter,
                                     Collectives& collectives) {
  return std::make_unique<HostSums>(arena, stream, waiter, collectives);
}

} // namespace tb::runtime::cuda
