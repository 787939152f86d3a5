// Groups all_reduces into buckets that are summed while the computation goes on.
//
//   a = all_reduce x; ...; b = all_reduce y; ...; use(a)
//     =>  ...; p, q = all_reduce_start x, y; ...; a, b = all_reduce_wait p, q; use(a)
//
// One exchange for each tensor would be bound by latency, and one for all of them could not begin
// before the backward pass ends. A bucket takes tensors of one element type as they become ready,
// and starts when it is full or when one of its sums is needed. Stores, views and small kernels do
// not count as a need: they are put off, so that the wait comes as late as it can. Sums that the
// model itself reads, as synchronised batch norm does, have buckets of their own. They are waited
// for at once, and would otherwise take the gradients' overlap with them.
//
// Requires: scheduled entry points, in which an all_reduce stands where its operand is ready.
// Ensures:  no tb.all_reduce is left, and no other op that holds much memory has moved.

#include "compiler/transforms/passes.h"
#include "compiler/transforms/postponed_ops.h"
#include "compiler/transforms/storage.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

using namespace mlir;

namespace tb {

#define GEN_PASS_DEF_BUCKETCOLLECTIVES
#include "compiler/transforms/passes.h.inc"

namespace {

/// A kernel that is put off keeps its operands alive. Up to this size, which covers per-channel
/// statistics, they are too small to matter beside an activation.
constexpr int64_t kSmallOperandBytes = 64 << 10;

/// The last bucket has nothing to hide behind, so a model too small for so many buckets of the full
/// size gets smaller ones. Below the least size, a bucket's latency outweighs its bytes.
constexpr int64_t kWantedBuckets = 16;
constexpr int64_t kLeastBucketBytes = 128 << 10;

struct Bucket {
  SmallVector<AllReduceOp> members;
  int64_t bytes = 0;
  /// Null until one of the sums is needed.
  AllReduceWaitOp wait;
};

bool isCheapToPostpone(Operation* op) {
  if (isa<StoreOp, ReshapeOp>(op))
    return true;
  return !isa<AllReduceOp>(op) && llvm::all_of(op->getOperands(), [](Value operand) {
    return isPersistent(operand) || byteSize(operand.getType()) <= kSmallOperandBytes;
  });
}

/// The ops that cannot be put off to the end, since some op that is not cheap needs them.
DenseSet<Operation*> findUrgentOps(Block& block) {
  DenseSet<Operation*> urgent;
  for (Operation& op : llvm::reverse(block))
    if (llvm::any_of(op.getUsers(), [&](Operation* user) {
          return urgent.contains(user) || !isCheapToPostpone(user);
        }))
      urgent.insert(&op);
  return urgent;
}

int64_t chooseBucketBytes(Block& block, int64_t most) {
  int64_t total = 0;
  for (AllReduceOp sum : block.getOps<AllReduceOp>())
    total += byteSize(sum.getType());
  return std::min(most, std::max(total / kWantedBuckets, kLeastBucketBytes));
}

class Bucketer {
public:
  explicit Bucketer(int64_t bucketBytes) : bucketBytes_(bucketBytes) {}

  void run(Block& block) {
    const DenseSet<Operation*> urgent = findUrgentOps(block);
    for (Operation& op : block.without_terminator()) {
      bool needsSum = llvm::any_of(op.getOperands(), [&](Value v) { return pending_.defines(v); });
      if (needsSum && isCheapToPostpone(&op)) {
        pending_.add(&op);
        continue;
      }
      resume(pending_.takeNeededBy(&op), &op);
      if (auto sum = dyn_cast<AllReduceOp>(op))
        addToBucket(sum, urgent.contains(sum));
    }
    resume(pending_.takeAll(), block.getTerminator());
    for (Bucket& bucket : buckets_)
      for (auto [member, sum] : llvm::zip(bucket.members, bucket.wait.getResults())) {
        member.replaceAllUsesWith(sum);
        member.erase();
      }
  }

private:
  void addToBucket(AllReduceOp sum, bool isUrgent) {
    Bucket*& bucket = (isUrgent ? latestUrgent_ : latestOther_)[elementType(sum.getResult())];
    if (!bucket || bucket->wait || bucket->bytes >= bucketBytes_)
      bucket = &buckets_.emplace_back();
    bucket->members.push_back(sum);
    bucket->bytes += byteSize(sum.getType());
    bucketOf_[sum] = bucket;
    pending_.add(sum);
  }

  void resume(ArrayRef<Operation*> ops, Operation* before) {
    for (Operation* op : ops) {
      Bucket* bucket = bucketOf_.lookup(op);
      if (!bucket)
        op->moveBefore(before);
      else if (!bucket->wait)
        exchange(*bucket, before);
    }
  }

  /// Starts the bucket where its last member is ready, and waits for it just before `user`.
  static void exchange(Bucket& bucket, Operation* user) {
    AllReduceOp last = bucket.members.back();
    SmallVector<Value> inputs;
    for (AllReduceOp member : bucket.members)
      inputs.push_back(member.getInput());
    TypeRange types{ValueRange(inputs)};
    OpBuilder builder(last);
    auto start = AllReduceStartOp::create(builder, last.getLoc(), types, inputs);
    builder.setInsertionPoint(user);
    bucket.wait = AllReduceWaitOp::create(builder, last.getLoc(), types, start.getResults());
  }

  int64_t bucketBytes_;
  std::deque<Bucket> buckets_;
  DenseMap<Type, Bucket*> latestUrgent_;
  DenseMap<Type, Bucket*> latestOther_;
  DenseMap<Operation*, Bucket*> bucketOf_;
  /// The all_reduces that nothing has asked for yet, and the ops that are put off with them.
  PostponedOps pending_;
};

struct BucketCollectives : impl::BucketCollectivesBase<BucketCollectives> {
  using Base::Base;

  void runOnOperation() override {
    Block& block = getOperation().front();
    Bucketer(chooseBucketBytes(block, bucketBytes)).run(block);
  }
};

} // namespace
} // namespace tb
