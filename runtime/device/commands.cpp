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

ProfileRow labelOf(const schema::Target& target, const schema::Step& step) {
  if (const auto* launch = step.action_as_Launch())
    return labelOf(target, *launch);
  if (const auto* copy = step.action_as_Copy())
    return {.name = "copy", .bytes = 2 * static_cast<double>(copy->source()->bytes())};
  return {.name = step.action_as_AllReduceStart() != nullptr ? "allreduce start" : "allreduce wait",
          .activity = Activity::Communication};
}

} // namespace

CommandTable::CommandTable(const schema::Target& target, Batches batches,
                           const ResolveStep& resolveStep, const PlanSum& planSum) {
  for (const schema::Entry* entry : entriesInUse(target, batches)) {
    std::vector<Command>& commands = entries_[entry->name()->str()];
    std::map<uint32_t, AllReduce*> sums;
    for (const Turn& turn : turnsOf(*entry)) {
      const schema::Step& step = *turn.step;
      const auto [known, isNew] = labels_.try_emplace(&step);
      ProfileRow* label = &known->second;
      if (isNew) {
        *label = labelOf(target, step);
        label->entry = entry->name()->str();
      }
      if (step.action_as_Launch() != nullptr || step.action_as_Copy() != nullptr) {
        commands.push_back({resolveStep(turn), label});
      } else if (!planSum) {
        continue;
      } else if (const auto* start = step.action_as_AllReduceStart()) {
        AllReduce* sum = sums[start->id()] = &planSum(*start);
        commands.push_back({[sum] { sum->start(); }, label});
      } else if (const auto* wait = step.action_as_AllReduceWait()) {
        commands.push_back({[sum = sums.at(wait->id())] { sum->wait(); }, label});
      }
    }
  }
}

const std::vector<Command>& CommandTable::at(std::string_view entry) const {
  const auto match = entries_.find(entry);
  if (match == entries_.end())
    throw Error("the program has no entry point `{}`", entry);
  return match->second;
}

} // namespace tb::runtime
