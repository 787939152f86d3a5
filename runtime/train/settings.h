#pragma once

#include "runtime/artifact/artifact.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tb::runtime {

/// The option that stands for a name: `weight_decay` gives "--weight-decay".
std::string optionName(std::string_view name);

/// One of a model's settings, and the value in force.
struct Setting {
  Variable variable;
  std::string help;
  std::vector<double> values;

  /// The value as a user would type it.
  std::string text() const;

  /// Takes a number, `true` or `false`, or as many of them as the list has, with commas between.
  void parse(std::string_view text);
};

/// An option that may name a setting, as it was typed.
struct SettingOption {
  /// In the form that `optionName` gives.
  std::string name;
  std::optional<std::string> value;
};

/// The model's settings, with `options` applied over their defaults. An option that names none is
/// an error, which suggests the nearest setting or one of `otherOptions`.
std::vector<Setting> resolveSettings(const Artifact& artifact,
                                     std::span<const SettingOption> options = {},
                                     std::span<const std::string> otherOptions = {});

} // namespace tb::runtime
