#include "runtime/device/commands.h"

#include "runtime/support/error.h"

namespace tb::runtime {
namespace {

ProfileRow labelOf(const schema::Target& target, const schema::Launch& launch) {
  const schema::Kernel& kernel = *target.kernels()->Get(launch.kernel());
  ProfileRow label{.name = kernel.name()->str(),
                   .location = flatbuffers::GetString(launch.location()),
                   .flops = static_cast<double>(kernel.flops()),
                   .layer = flatbuffers::GetString(launch.layer())};
  for (const schema::Span* argument : *launch.arguments())
    label.bytes += static_cast<double>(argument->bytes());
  return label;
}

} // namespace

CommandTable::CommandTable(const schema::Target& target, Batches batches,
                           const ResolveStep& resolveStep, const PlanSum& planSum) {
  for (const schema::Entry* entry : entriesInUse(target, batches)) {
    std::vector<Command>& commands = entries_[entry->name()->str()];
    std::map<uint32_t, AllReduce*> sums;
    for (const schema::Step* step : *entry->steps()) {
      if (const auto* launch = step->action_as_Launch()) {
        commands.push_back({resolveStep(*step), labelOf(target, *launch)});
      } else if (const auto* copy = step->action_as_Copy()) {
        const auto bytes = static_cast<double>(copy->source()->bytes());
        commands.push_back({resolveStep(*step), {.name = "copy", .bytes = 2 * bytes}});
      } else if (!planSum) {
        continue;
      } else if (const auto* start = step->action_as_AllReduceStart()) {
        AllReduce* sum = sums[start->id()] = &planSum(*start);
        commands.push_back({[sum] { sum->start(); },
                            {.name = "allreduce start", .activity = Activity::Communication}});
      } else if (const auto* wait = step->action_as_AllReduceWait()) {
        commands.push_back({[sum = sums.at(wait->id())] { sum->wait(); },
                            {.name = "allreduce wait", .activity = Activity::Communication}});
      }
    }
    for (Command& command : commands)
      command.label.entry = entry->name()->str();
  }
}

const std::vector<Command>& CommandTable::at(std::string_view entry) const {
  const auto match = entries_.find(entry);
  if (match == entries_.end())
    throw Error("the program has no entry point `{}`", entry);
  return match->second;
}

} // namespace tb::runtime
