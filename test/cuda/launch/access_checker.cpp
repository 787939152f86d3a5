#include "test/cuda/launch/access_checker.h"

#include "test/cuda/device/call.h"

namespace tb::stand_in {

AccessChecker::AccessChecker(const abi::Kernel& kernel, std::span<const abi::Variable> variables,
                             DeviceMemory& memory)
    : parameters_(kernel.parameters), variables_(variables), memory_(memory),
      sharedArrays_(variables.size()) {}

void* AccessChecker::access(uint32_t thread, uint64_t pointer, uint64_t bytes, uint64_t alignment,
                            bool isWrite) {
  uint16_t tag = pointer >> abi::kTagShift;
  Range range{pointer - (uint64_t{tag} << abi::kTagShift), bytes};
  if ((range.begin & (alignment - 1)) != 0)
    breach(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: an access to ", describe(tag), " claims ",
           alignment, " bytes, and is ", range.begin % alignment, " past such an address");
  if (bytes == 0)
    return nullptr;
  if (tag >= 1 && tag <= parameters_.size())
    return accessGlobal(thread, tag, range, isWrite);
  if (tag >= abi::kFirstVariableTag && tag < abi::kFirstVariableTag + variables_.size())
    return accessVariable(thread, tag, range, isWrite);
  breach(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: an access to ", describe(tag));
}

void* AccessChecker::accessGlobal(uint32_t thread, uint16_t tag, Range range, bool isWrite) {
  void* contents = memory_.resolve(range);
  issuedBytes_ += range.bytes;
  globalShadow_.forEachCell(range, [&](Cell& cell) {
    visit(cell, thread, tag, isWrite);
    checkAliasing(cell, tag);
  });
  return contents;
}

void* AccessChecker::accessVariable(uint32_t thread, uint16_t tag, Range range, bool isWrite) {
  size_t index = tag - abi::kFirstVariableTag;
  const abi::Variable& variable = variables_[index];
  uint64_t offset = range.begin - (abi::kVariableBase + variable.alignment);
  if (offset > variable.bytes || range.bytes > variable.bytes - offset)
    breach(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", range.bytes, " bytes at offset ",
           static_cast<int64_t>(offset), " of ", describe(tag), ", which has ", variable.bytes);
  if (variable.constants) {
    if (isWrite)
      breach(CUDA_ERROR_ILLEGAL_ADDRESS, "a write to ", describe(tag));
    return static_cast<std::byte*>(variable.constants) + offset;
  }

  sharedShadow_.forEachCell({(uint64_t{tag} << 32) + offset, range.bytes}, [&](Cell& cell) {
    // Each block has shared memory of its own.
    if (cell.write.epoch < blockEpoch_) {
      if (!isWrite)
        breach(CUDA_ERROR_LAUNCH_FAILED, "uninitialized: a read at offset ", offset, " of ",
               describe(tag), ", which this block has not written");
      cell = {};
    }
    visit(cell, thread, tag, isWrite);
  });
  sharedArrays_[index].resize(variable.bytes);
  return sharedArrays_[index].data() + offset;
}

void AccessChecker::visit(Cell& cell, uint32_t thread, uint16_t tag, bool isWrite) const {
  checkOrder(cell.write, thread, tag, isWrite ? "writes" : "reads", "wrote");
  if (isWrite) {
    checkOrder(cell.read, thread, tag, "writes", "read");
    cell.write = {epoch_, thread};
    return;
  }
  // Keep the read that conflicts with the most writes: another block's conflicts with all.
  if (cell.read.epoch == epoch_ && cell.read.thread != thread)
    cell.read.thread = Visit::kSeveralThreads;
  else if (cell.read.epoch == 0 || cell.read.epoch >= blockEpoch_)
    cell.read = {epoch_, thread};
}

void AccessChecker::checkOrder(Visit earlier, uint32_t thread, uint16_t tag, const char* does,
                               const char* did) const {
  bool isOtherBlock = earlier.epoch != 0 && earlier.epoch < blockEpoch_;
  if (isOtherBlock || (earlier.epoch == epoch_ && earlier.thread != thread))
    breach(CUDA_ERROR_LAUNCH_FAILED, "race: it ", does, " bytes of ", describe(tag),
           " that another ", isOtherBlock ? "block " : "thread ", did,
           isOtherBlock ? "" : ", with no barrier between");
}

void AccessChecker::checkAliasing(Cell& cell, uint16_t tag) const {
  auto isNoAlias = [&](uint16_t parameter) { return parameters_[parameter - 1] == abi::kNoAlias; };
  if (cell.parameter == 0)
    cell.parameter = tag;
  else if (cell.parameter != tag && (isNoAlias(cell.parameter) || isNoAlias(tag)))
    cell.alias = tag;
  if (cell.alias != 0 && cell.write.epoch != 0)
    breach(CUDA_ERROR_LAUNCH_FAILED, "noalias is broken: written bytes are reached through both ",
           describe(cell.parameter), " and ", describe(cell.alias));
}

std::string AccessChecker::describe(uint16_t tag) const {
  if (tag >= 1 && tag <= parameters_.size())
    return text("parameter ", tag - 1);
  size_t index = tag - abi::kFirstVariableTag;
  if (index >= variables_.size())
    return "an address that comes from no parameter or variable";
  return text(variables_[index].constants ? "constant " : "shared array ", variables_[index].name);
}

void AccessChecker::collect(Effects& effects) const {
  globalShadow_.collect(effects);
  effects.issuedBytes = issuedBytes_;
}

} // namespace tb::stand_in
