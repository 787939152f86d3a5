#include "compiler/dialect/source_line.h"

#include "mlir/IR/BuiltinAttributes.h"

using namespace mlir;

namespace tb {
namespace {

/// Appends the chain of calls, the innermost first.
void collectCalls(Location location, SmallVectorImpl<FileLineColLoc>& calls) {
  if (auto call = dyn_cast<CallSiteLoc>(location)) {
    collectCalls(call.getCallee(), calls);
    collectCalls(call.getCaller(), calls);
  } else if (auto named = dyn_cast<NameLoc>(location)) {
    collectCalls(named.getChildLoc(), calls);
  } else if (auto fused = dyn_cast<FusedLoc>(location); fused && !fused.getLocations().empty()) {
    collectCalls(fused.getLocations().front(), calls);
  } else if (auto range = dyn_cast<FileLineColRange>(location)) {
    calls.push_back(
        FileLineColLoc::get(range.getFilename(), range.getStartLine(), range.getStartColumn()));
  }
}

} // namespace

FileLineColLoc sourceLineOf(Location location) {
  SmallVector<FileLineColLoc> calls;
  collectCalls(location, calls);
  for (FileLineColLoc call : calls)
    if (call.getFilename() == calls.back().getFilename())
      return call;
  return {};
}

} // namespace tb
