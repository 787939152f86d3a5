// Where elaboration is: the operation at hand, and the calls that led to it.

#pragma once

#include "dsl/elaborate/tensor.h"
#include "dsl/syntax/error.h"

namespace tb::dsl {

/// A tensor that an operation or a call was given.
struct Operand {
  Span source;
  TensorType type;
};

struct Site {
  Span span;
  std::vector<Operand> operands;
};

struct Frame {
  /// The function or the definition that was entered.
  Span name;
  Site site;
  /// The path that the call's label made, if it has one.
  std::string path;
  bool isCall = true;
};

/// An Error leaves the trace as it was at the throw, for `explain` to read.
struct Trace {
  Site here;
  /// The outermost first.
  std::vector<Frame> frames;
  /// The labels of the calls in progress, joined by dots.
  std::string path;

  /// `path` with one more part.
  std::string pathTo(std::string_view name) const;

  /// The places in the user's files that lead here, the innermost first.
  std::vector<Span> userSpans() const;

  /// Puts the error at the innermost place that the user wrote, and adds the shapes that were in
  /// use there and the chain of calls.
  Error explain(Error error) const;
};

} // namespace tb::dsl
