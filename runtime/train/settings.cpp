#include "runtime/train/settings.h"

#include "runtime/support/error.h"
#include "runtime/support/suggest.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tb::runtime {
namespace {

/// Values travel as doubles, which hold every integer up to here.
constexpr double kLargestInteger = 0x1p53;

/// Settings that any model has if it is compiled with a flag.
constexpr std::pair<std::string_view, std::string_view> kSettingsOfFlags[] = {
    {"--clip-norm", "--clip"}, {"--ema-decay", "--ema"}};

std::string_view trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Brackets are allowed, since the language writes a list with them.
std::vector<std::string_view> splitList(std::string_view text) {
  text = trim(text, "[] ");
  std::vector<std::string_view> words;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    words.push_back(trim(text.substr(begin, end - begin), " "));
    begin = end + 1;
  }
  return words;
}

std::optional<double> parseNumber(std::string_view word) {
  double value = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || stop != word.data() + word.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

bool isInteger(schema::DType dtype) {
  return dtype == schema::DType::I32 || dtype == schema::DType::I64;
}

double parseElement(const Variable& variable, std::string_view word) {
  auto mismatch = [&](std::string_view expected) {
    return Error("{} takes {}, not `{}`", optionName(variable.name), expected, word);
  };
  if (variable.dtype == schema::DType::Bool) {
    if (word == "true" || word == "True" || word == "1")
      return 1;
    if (word == "false" || word == "False" || word == "0")
      return 0;
    throw mismatch("true or false");
  }
  const std::optional<double> value = parseNumber(word);
  if (!value)
    throw mismatch("a number");
  if (isInteger(variable.dtype) &&
      (*value != std::trunc(*value) || std::abs(*value) > kLargestInteger))
    throw mismatch("a whole number");
  return *value;
}

Error unknownOption(const Artifact& artifact, const SettingOption& option,
                    std::span<const Setting> settings, std::span<const std::string> otherOptions) {
  for (const schema::Constant* constant : *artifact.program().constants())
    if (optionName(constant->name()->string_view()) == option.name)
      return Error("{} is not a setting: `{}` is fixed when the model is compiled; use "
                   "tbc compile -D {}={}",
                   option.name, constant->name()->string_view(), constant->name()->string_view(),
                   option.value.value_or("VALUE"));
  for (const auto& [name, flag] : kSettingsOfFlags)
    if (option.name == name)
      return Error("{} is not a setting of this artifact; use tbc compile {}", name, flag);
  std::vector<std::string> known;
  for (const Setting& setting : settings)
    known.push_back(optionName(setting.variable.name));
  known.insert(known.end(), otherOptions.begin(), otherOptions.end());
  const std::string suggestion = didYouMean(option.name, known);
  return Error("unknown option {}{}", option.name,
               suggestion.empty() ? "; --help lists the options and the model's settings"
                                  : suggestion);
}

} // namespace

std::string optionName(std::string_view name) {
  std::string option = fmt::format("--{}", name);
  std::ranges::replace(option, '_', '-');
  return option;
}

std::string Setting::text() const {
  std::vector<std::string> words;
  words.reserve(values.size());
  for (const double value : values)
    words.push_back(variable.dtype == schema::DType::Bool ? fmt::to_string(value != 0)
                                                          : fmt::to_string(value));
  return fmt::to_string(fmt::join(words, ","));
}

void Setting::parse(std::string_view text) {
  const std::vector<std::string_view> words = splitList(text);
  if (variable.shape.empty() && words.size() != 1)
    throw Error("{} takes one value, such as {}, not `{}`", optionName(variable.name), this->text(),
                text);
  if (words.size() != values.size())
    throw Error("{} takes a list of {} with commas between, such as {}, not `{}`; the length is "
                "fixed when the model is compiled",
                optionName(variable.name), values.size(), this->text(), text);
  std::ranges::transform(words, values.begin(),
                         [&](std::string_view word) { return parseElement(variable, word); });
}

std::vector<Setting> resolveSettings(const Artifact& artifact,
                                     std::span<const SettingOption> options,
                                     std::span<const std::string> otherOptions) {
  std::vector<Setting> settings;
  for (const schema::Setting* setting : *artifact.program().settings())
    settings.push_back({artifact.variable(setting->name()->string_view()),
                        flatbuffers::GetString(setting->help()),
                        {setting->defaults()->begin(), setting->defaults()->end()}});

  for (const SettingOption& option : options) {
    const auto setting = std::ranges::find(settings, option.name, [](const Setting& candidate) {
      return optionName(candidate.variable.name);
    });
    if (setting == settings.end())
      throw unknownOption(artifact, option, settings, otherOptions);
    if (!option.value && setting->variable.dtype != schema::DType::Bool)
      throw Error("{} needs a value, such as {}", option.name, setting->text());
    setting->parse(option.value.value_or("true"));
  }
  return settings;
}

} // namespace tb::runtime
