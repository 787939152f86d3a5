// The files of cases/: shapes that seeds seldom reach, or that once failed.

#pragma once

#include "test/unit/programs/program.h"

namespace tb::test {

std::vector<std::string> caseNames();

/// One of them, on random inputs.
Program writtenProgram(const std::string& name);

} // namespace tb::test
