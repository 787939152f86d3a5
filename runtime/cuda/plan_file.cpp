#include "runtime/cuda/plan_file.h"

#include "runtime/support/error.h"
#include "runtime/support/files.h"

#include <nlohmann/json.hpp>

namespace tb::runtime::cuda {
namespace {

constexpr const char* kPlans = "plans";

} // namespace

std::string formatPlans(const Choices& choices) {
  nlohmann::json file;
  file[kPlans] = choices;
  return file.dump(2, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace) + '\n';
}

Choices parsePlans(std::string_view text) {
  const auto file = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (file.is_discarded())
    throw Error("it is not valid JSON");
  if (file.size() != 1 || !file.contains(kPlans) || !file[kPlans].is_object())
    throw Error("it is not an object whose one key is `{}`", kPlans);
  Choices choices;
  for (const auto& [problem, id] : file[kPlans].items()) {
    if (!id.is_string())
      throw Error("the plan of `{}` is not a string", problem);
    choices[problem] = id.get<std::string>();
  }
  return choices;
}

Choices readPlanFile(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored))
    return {};
  const std::vector<std::byte> bytes = readFile(path);
  if (bytes.empty())
    return {};
  try {
    return parsePlans({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  } catch (const Error& error) {
    throw Error("{} is not a file of plans: {}", path.string(), error.what());
  }
}

void addToPlanFile(const std::filesystem::path& path, const Choices& choices) {
  // Another run may have added to it in the meantime.
  Choices merged = choices;
  merged.merge(readPlanFile(path));
  std::error_code ignored; // Writing the file will say what is wrong.
  std::filesystem::create_directories(path.parent_path(), ignored);
  writeFileAtomically(path, formatPlans(merged));
}

} // namespace tb::runtime::cuda
