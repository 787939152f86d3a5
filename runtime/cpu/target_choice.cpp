#include "runtime/cpu/target_choice.h"

#include "runtime/support/error.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <map>

namespace tb::runtime {
namespace {

/// A feature that is not listed here counts as missing.
bool thisCpuHas(std::string_view feature) {
  // The builtin takes only literals. It also checks that the system saves the wide registers.
#define TB_FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
  static const std::map<std::string_view, bool> kFeatures = {
      TB_FEATURE("sse2"),     TB_FEATURE("sse3"),      TB_FEATURE("ssse3"),
      TB_FEATURE("sse4.1"),   TB_FEATURE("sse4.2"),    TB_FEATURE("popcnt"),
      TB_FEATURE("avx"),      TB_FEATURE("avx2"),      TB_FEATURE("fma"),
      TB_FEATURE("bmi"),      TB_FEATURE("bmi2"),      TB_FEATURE("f16c"),
      TB_FEATURE("lzcnt"),    TB_FEATURE("movbe"),     TB_FEATURE("avx512f"),
      TB_FEATURE("avx512bw"), TB_FEATURE("avx512cd"),  TB_FEATURE("avx512dq"),
      TB_FEATURE("avx512vl"), TB_FEATURE("avx512bf16")};
#undef TB_FEATURE
  const auto match = kFeatures.find(feature);
  return match != kFeatures.end() && match->second;
}

std::string thisHostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return gethostname(name.data(), HOST_NAME_MAX) == 0 ? name.data() : "this host";
}

std::string_view cure(const HostCpu& host) {
  if (host.hasFeature("avx2") && host.hasFeature("fma"))
    return "compile with `tbc compile --target cpu:x86-64-v3`";
  return "the lowest level, `tbc compile --target cpu:x86-64-v3`, needs AVX2 and FMA";
}

} // namespace

HostCpu HostCpu::detect() { return {thisHostName(), thisCpuHas}; }

std::string_view HostCpu::missingFeature(const schema::Target& target) const {
  for (const flatbuffers::String* feature : *target.features())
    if (!hasFeature(feature->string_view()))
      return feature->string_view();
  return {};
}

const schema::Target& chooseCpuTarget(const Artifact& artifact, std::string_view name,
                                      const HostCpu& host) {
  const schema::Target* leastDemanding = nullptr;
  for (const schema::Target* target : *artifact.program().targets()) {
    if (target->device() != schema::Device::Cpu ||
        (!name.empty() && target->name()->string_view() != name))
      continue;
    if (host.missingFeature(*target).empty())
      return *target;
    leastDemanding = target;
  }
  if (leastDemanding == nullptr)
    throw Error("{} has no target {}; it was compiled for {}", artifact.name(),
                name.empty() ? "cpu" : name, artifact.targetNames());
  throw Error("the CPU of host {} lacks {}, which the {} code in {} needs; {}", host.hostName,
              host.missingFeature(*leastDemanding), leastDemanding->name()->string_view(),
              artifact.name(), cure(host));
}

} // namespace tb::runtime
