#include "compiler/transforms/group_kernels.h"

#include "compiler/dialect/shapes.h"

#include "llvm/ADT/SetVector.h"

#include <optional>

using namespace mlir;

namespace tb {
namespace {

/// Bounds the size of a kernel, and so its registers and the time to compile it.
constexpr int64_t kMaxOps = 256;
constexpr size_t kMaxRoots = 12;

/// The loop over elements that ends a kernel, and that other roots can join.
struct SweepShape {
  ArrayRef<int64_t> shape;
  /// The axes that its reductions must have. Empty if that is still open.
  Dims reducedAxes;

  bool admits(const SweepShape& other) const {
    return shape == other.shape &&
           (reducedAxes.empty() || other.reducedAxes.empty() || reducedAxes == other.reducedAxes);
  }
};

std::optional<SweepShape> sweepOf(Operation* root) {
  if (auto reduce = dyn_cast<ReduceOp>(root)) {
    // Over no axes it would pass for a plain loop, and then meet other reductions.
    if (reduce.getAxes().empty())
      return std::nullopt;
    return SweepShape{shapeOf(reduce.getInput()), Dims(reduce.getAxes())};
  }
  if (isa<PackedConvOp>(root))
    return SweepShape{shapeOf(root->getResult(0)), {0, 1, 2}};
  if (isInlinable(root))
    return SweepShape{shapeOf(root->getResult(0))};
  return std::nullopt;
}

class Grouping {
public:
  explicit Grouping(const Materialization& memory) : memory_(memory) {}

  void add(Operation* op) {
    if (isa<LoadOp, StoreOp>(op) || (isa<ConstantOp>(op) && !isInlinable(op)))
      return;
    if (staysOutsideKernels(op))
      return markRead(memory_.expressionOf(op), std::nullopt);
    if (op->getNumResults() == 1 && memory_.isInMemory(op->getResult(0)))
      addRoot(op);
  }

  SmallVector<KernelGroup> take() {
    return llvm::map_to_vector(groups_,
                               [](Group& group) -> KernelGroup { return std::move(group); });
  }

private:
  struct Group : KernelGroup {
    std::optional<SweepShape> sweep;
    int64_t opCount = 0;
    /// Whether anything outside the group has read its results yet.
    bool isRead = false;
  };

  void addRoot(Operation* root) {
    Expression expression = memory_.expressionOf(root);
    std::optional<SweepShape> sweep = sweepOf(root);
    bool isSweep = sweep && !isa<PackedConvOp>(root);
    std::optional<size_t> number = sweep ? join(root, *sweep, expression) : std::nullopt;
    if (!number) {
      number = groups_.size();
      groups_.push_back({{.anchor = root}, sweep});
    }
    groups_[*number].roots.push_back(root);
    groups_[*number].opCount += expression.opCount;
    groupOf_[root->getResult(0)] = *number;
    markRead(expression, number);
    if (isSweep)
      for (const auto& [value, read] : expression.reads)
        lastReader_[value] = *number;
  }

  void markRead(const Expression& expression, std::optional<size_t> reader) {
    for (const auto& [value, read] : expression.reads)
      if (auto producer = groupOf_.find(value);
          producer != groupOf_.end() && producer->second != reader)
        groups_[producer->second].isRead = true;
  }

  /// The groups that joining would save a read with: producers before fellow readers, and the
  /// latest first.
  SmallVector<size_t> candidates(const SweepShape& sweep, const Expression& expression) const {
    SmallVector<size_t> numbers;
    for (const auto* source : {&groupOf_, &lastReader_}) {
      size_t first = numbers.size();
      for (const auto& [value, read] : expression.reads) {
        // A scalar links nearly everything, and saves nothing.
        bool isLarge = 4 * tensorType(value).getNumElements() >= elementCount(sweep.shape) &&
                       tensorType(value).getNumElements() > 1;
        if (auto found = source->find(value);
            found != source->end() && (isLarge || source == &groupOf_))
          numbers.push_back(found->second);
      }
      std::sort(numbers.begin() + first, numbers.end(), std::greater<>());
    }
    return numbers;
  }

  /// Where `value` becomes available, or null if it is from the start.
  Operation* placeOf(Value value) const {
    if (auto group = groupOf_.find(value); group != groupOf_.end())
      return groups_[group->second].anchor;
    return isa_and_present<LoadOp, ConstantOp>(value.getDefiningOp()) ? nullptr
                                                                      : value.getDefiningOp();
  }

  /// Where the group could run with `root` in it: at its own place if the root's operands are ready
  /// by then, or at the root's if nothing between has read the group. Both keep the order valid.
  Operation* anchorAfterJoining(size_t number, Operation* root,
                                const Expression& expression) const {
    const Group& group = groups_[number];
    // A convolution takes along only sums, such as a bias's gradient, of tensors that it has just
    // read. It stays where it is, since it holds far more memory than they do.
    const bool isConv = isa<PackedConvOp>(root);
    if (isConv && !llvm::all_of(group.roots, llvm::IsaPred<ReduceOp>))
      return nullptr;
    bool operandsAreReady = !isConv;
    for (const auto& [value, read] : expression.reads) {
      Operation* place = placeOf(value);
      if (place == group.anchor && (!read.inPlace || value.getDefiningOp<ReduceOp>()))
        return nullptr;
      operandsAreReady &= !place || !group.anchor->isBeforeInBlock(place);
    }
    if (operandsAreReady)
      return group.anchor;
    return group.isRead ? nullptr : root;
  }

  std::optional<size_t> join(Operation* root, const SweepShape& sweep,
                             const Expression& expression) {
    for (size_t number : candidates(sweep, expression)) {
      Group& group = groups_[number];
      if (!group.sweep || !group.sweep->admits(sweep) || group.roots.size() >= kMaxRoots ||
          group.opCount + expression.opCount > kMaxOps)
        continue;
      if (Operation* anchor = anchorAfterJoining(number, root, expression)) {
        group.anchor = anchor;
        if (!sweep.reducedAxes.empty())
          group.sweep = sweep;
        return number;
      }
    }
    return std::nullopt;
  }

  const Materialization& memory_;
  SmallVector<Group, 0> groups_;
  DenseMap<Value, size_t> groupOf_;
  /// The last group whose sweep read the value.
  DenseMap<Value, size_t> lastReader_;
};

} // namespace

SmallVector<KernelGroup> groupKernels(Block& block, const Materialization& memory) {
  Grouping grouping(memory);
  for (Operation& op : block.without_terminator())
    grouping.add(&op);
  return grouping.take();
}

} // namespace tb
