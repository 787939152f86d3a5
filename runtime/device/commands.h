#pragma once

#include "runtime/device/collectives.h"
#include "runtime/device/device.h"
#include "runtime/device/entries.h"

#include <functional>
#include <map>
#include <optional>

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

  /// How a device reaches the other ranks.
  struct Planner {
    int ranks;
    std::function<AllReduce&(const schema::AllReduceStart&)> planSum;
    std::function<AllGather&(const schema::AllGatherStart&)> planGather;
  };

  /// Without a `planner` there are no collectives, since on one rank they change nothing.
  CommandTable(const schema::Target& target, Batches batches, const ResolveStep& resolveStep,
               const std::optional<Planner>& planner);

  /// Throws if there is no such entry point.
  const std::vector<Command>& at(std::string_view entry) const;

private:
  std::map<const schema::Step*, ProfileRow> labels_;
  std::map<std::string, std::vector<Command>, std::less<>> entries_;
};

} // namespace tb::runtime
