#include "compiler/dialect/locations.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace tb {
namespace {

constexpr StringLiteral kGradientMark = "gradient";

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

InFlightDiagnostic emitErrorAtLine(Location location) {
  FileLineColLoc line = sourceLineOf(location);
  return emitError(line ? Location(line) : location);
}

StringRef layerOf(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().getValue() : "";
}

Location markAsGradient(Location location) {
  MLIRContext* context = location.getContext();
  return FusedLoc::get(context, location, StringAttr::get(context, kGradientMark));
}

bool isGradient(Location location) {
  return static_cast<bool>(location->findInstanceOf<FusedLocWith<StringAttr>>());
}

Location markAsProduct(Location location, int64_t number) {
  MLIRContext* context = location.getContext();
  return FusedLoc::get(context, location, IntegerAttr::get(IntegerType::get(context, 64), number));
}

int64_t productNumberOf(Location location) {
  auto marked = dyn_cast<FusedLocWith<IntegerAttr>>(location);
  return marked ? marked.getMetadata().getInt() : 0;
}

} // namespace tb
