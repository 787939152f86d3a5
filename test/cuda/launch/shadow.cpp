#include "test/cuda/launch/shadow.h"

#include <algorithm>

namespace tb::stand_in {

void Shadow::Page::refine(int finerShift) {
  std::vector<Cell> finer(kPageBytes >> finerShift);
  for (size_t cell = 0; cell < finer.size(); ++cell)
    finer[cell] = cells[cell >> (shift - finerShift)];
  cells = std::move(finer);
  shift = finerShift;
}

void Shadow::collect(Effects& effects) const {
  std::vector<uint64_t> numbers;
  numbers.reserve(pages_.size());
  for (const auto& [number, page] : pages_)
    numbers.push_back(number);
  std::ranges::sort(numbers);

  for (uint64_t number : numbers) {
    const Page& page = pages_.at(number);
    Range range{number * kPageBytes, uint64_t{1} << page.shift};
    for (const Cell& cell : page.cells) {
      if (cell.read.epoch != 0)
        append(effects.reads, range);
      if (cell.write.epoch != 0)
        append(effects.writes, range);
      range.begin = range.end();
    }
  }
}

} // namespace tb::stand_in
