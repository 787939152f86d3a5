#include "dsl/elaborate/trace.h"

#include "llvm/ADT/StringRef.h"

#include <fmt/ranges.h>

#include <ranges>

namespace tb::dsl {
namespace {

constexpr size_t kMaxCallsShown = 8;
constexpr size_t kMaxQuoted = 40;
/// Every op carries its path, so a long one would cost time with each.
constexpr size_t kMaxPathBytes = 1024;

/// The source of an operand or, if it is long, its end: in a pipeline that is the last stage.
std::string quote(Span source) {
  llvm::StringRef text = source.text();
  while (text.contains('\n') || (text.size() > kMaxQuoted && text.contains(' ')))
    text = text.drop_until([](char c) { return c == ' ' || c == '\n'; }).ltrim();
  return fmt::format("`{}{}`", text.size() < source.text().size() ? "... " : "", text.str());
}

void noteOperands(Error& error, const Site& site) {
  std::vector<std::string> parts;
  for (const Operand& operand : site.operands)
    if (operand.source.isUsers())
      parts.push_back(fmt::format("{} is {}", quote(operand.source), operand.type.text()));
  if (!parts.empty())
    error.note(fmt::to_string(fmt::join(parts, "; ")));
}

std::string describe(const Frame& frame) {
  const std::string_view name = frame.name.text();
  return fmt::format("in {}{}, {} here", name == "fn" ? "a function" : fmt::format("`{}`", name),
                     frame.path.empty() ? "" : fmt::format(" at `{}`", frame.path),
                     frame.isCall ? "called" : "used");
}

} // namespace

std::string Trace::pathTo(std::string_view name) const {
  if (path.size() + name.size() >= kMaxPathBytes)
    throw Error("limit", "a path has at most {} bytes", kMaxPathBytes);
  return path.empty() ? std::string(name) : fmt::format("{}.{}", path, name);
}

std::vector<Span> Trace::userSpans() const {
  std::vector<Span> spans;
  if (here.span.isUsers())
    spans.push_back(here.span);
  for (const Frame& frame : std::views::reverse(frames))
    if (frame.site.span.isUsers())
      spans.push_back(frame.site.span);
  return spans;
}

Error Trace::explain(Error error) const {
  std::vector<const Frame*> calls;
  for (const Frame& frame : std::views::reverse(frames))
    if (frame.site.span.isUsers())
      calls.push_back(&frame);

  const Site origin = error.span() ? Site{error.span()} : here;
  const bool isInLibrary = !origin.span.isUsers() && !calls.empty();
  const Site& site = isInLibrary ? calls.front()->site : origin;
  error.at(site.span);
  noteOperands(error, site);
  if (isInLibrary)
    calls.erase(calls.begin());

  for (const Frame* call : calls | std::views::take(kMaxCallsShown))
    error.note(describe(*call), call->site.span);
  if (calls.size() > kMaxCallsShown)
    error.note("and " + counted(calls.size() - kMaxCallsShown, "more call", "more calls"));
  return error;
}

} // namespace tb::dsl
