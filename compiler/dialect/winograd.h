// The matrices of Winograd's F(2 x 2, 3 x 3), which takes 16 multiplications where a direct
// convolution takes 36. Larger tiles save more, but lose a digit of precision; this one loses none
// to speak of, since its coefficients are 1 and 1/2.

#pragma once

#include <array>
#include <cstdint>

namespace tb::winograd {

inline constexpr int64_t kOutputs = 2;
inline constexpr int64_t kTaps = 3;
inline constexpr int64_t kInputs = 4;

struct Matrix {
  int64_t rows;
  int64_t columns;
  std::array<std::array<double, kInputs>, kInputs> at;

  constexpr Matrix transposed() const {
    Matrix result{columns, rows, {}};
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        result.at[column][row] = at[row][column];
    return result;
  }
};

// Each is applied along the rows and along the columns.

/// B'
inline constexpr Matrix kInput{4, 4, {{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}}};
/// G
inline constexpr Matrix kFilter{4, 3, {{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}}};
/// A'
inline constexpr Matrix kOutput{2, 4, {{{1, 1, 1, 0}, {0, 1, -1, -1}}}};

} // namespace tb::winograd
