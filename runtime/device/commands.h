#pragma once

#include "runtime/device/collectives.h"
#include "runtime/device/device.h"
#include "runtime/device/entries.h"

#include <functional>
#include <map>

namespace tb::runtime {

/// A step of an entry point, with its symbols and addresses resolved.
struct Command {
  std::function<void()> run;
  /// What the profile shows for one call. The turns of a loop share it.
  const ProfileRow* label;
};

/// The commands of a target's entry points, on any device.
class CommandTable {
public:
  /// Is given launches and copies.
  using ResolveStep = std::function<std::function<void()>(const Turn&)>;
  using PlanSum = std::function<AllReduce&(const schema::AllReduceStart&)>;

  /// Without `planSum` there are no sums, since a sum over one rank changes nothing.
  CommandTable(const schema::Target& target, Batches batches, const ResolveStep& resolveStep,
               const PlanSum& planSum);

  /// Throws if there is no such entry point.
  const std::vector<Command>& at(std::string_view entry) const;

private:
  std::map<const schema::Step*, ProfileRow> labels_;
  std::map<std::string, std::vector<Command>, std::less<>> entries_;
};

} // namespace tb::runtime
