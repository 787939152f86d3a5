// Chooses programs that reach as much of the CUDA back end as a number of bytes allows.

#pragma once

#include "compiler/codegen/cuda/gpu_level.h"
#include "test/unit/programs/program.h"

#include <set>

namespace tb::test {

struct Candidate {
  std::string name;
  Program program;
  cuda::GpuLevel level;
  /// What it reaches, in phrases such as "row reduce, bf16, 2 blocks to fill".
  std::set<std::string> features;
  /// Of its variables.
  int64_t bytes = 0;
};

/// The programs that the tests run on the stand-ins, with the same levels.
std::vector<Candidate> listCandidates();

struct Selection {
  /// First those that add a feature, and then the others. Each part starts with its smallest.
  std::vector<const Candidate*> programs;
  /// The features that did not fit.
  std::set<std::string> missed;
};

Selection select(const std::vector<Candidate>& candidates, int64_t budgetBytes);

} // namespace tb::test
