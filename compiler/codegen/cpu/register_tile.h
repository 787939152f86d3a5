// The block of a matrix product that stays in registers. The layout pass and the emitters agree
// on it through this file.

#pragma once

#include "compiler/codegen/cpu/cpu_level.h"

#include <algorithm>
#include <limits>

namespace tb::cpu {

/// `rows` by `vectors` accumulators. A step loads `vectors` of the right matrix and broadcasts
/// `rows` elements of the left one.
struct RegisterTile {
  int64_t rows;
  int64_t vectors;
  int64_t lanes;

  int64_t width() const { return vectors * lanes; }
};

/// The tallest tile of that width. Each row also takes a general register for its address.
inline RegisterTile tileOfWidth(const CpuLevel& level, int64_t elementBytes, int64_t width) {
  int64_t lanes = level.vectorBytes / elementBytes;
  int64_t vectors = width / lanes;
  int64_t fitting = (level.vectorRegisters - vectors - 1) / vectors;
  return {std::min<int64_t>(fitting, vectors == 1 ? 10 : 8), vectors, lanes};
}

/// The tile that covers `columns` with the fewest multiply-adds and loads.
inline RegisterTile chooseRegisterTile(const CpuLevel& level, int64_t elementBytes,
                                       int64_t columns) {
  // A load costs a fraction of a multiply-add, since the two mostly overlap.
  constexpr double kLoadCost = 0.3;
  int64_t lanes = level.vectorBytes / elementBytes;
  RegisterTile best{};
  double bestCost = std::numeric_limits<double>::infinity();
  for (int64_t vectors = 1; vectors <= std::max<int64_t>(3, level.vectorRegisters / 8); ++vectors) {
    RegisterTile tile = tileOfWidth(level, elementBytes, vectors * lanes);
    int64_t panels = (columns + tile.width() - 1) / tile.width();
    double loads = static_cast<double>(tile.rows + vectors) / static_cast<double>(tile.rows);
    double cost = static_cast<double>(panels) * (static_cast<double>(vectors) + kLoadCost * loads);
    if (cost < bestCost) {
      best = tile;
      bestCost = cost;
    }
  }
  return best;
}

} // namespace tb::cpu
