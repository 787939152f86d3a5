#pragma once

#include "runtime/artifact/schema_generated.h"
#include "runtime/cuda/plan.h"
#include "runtime/cuda/resources.h"

struct cublasLtContext;

namespace tb::runtime::cuda {

/// These throw if cuBLASLt is missing.
Owned<cublasLtContext*> createCublasHandle();
std::string cublasVersion();

Problem matmulProblem(const schema::Matmul& call, cublasLtContext* handle, const CallSite& site);

} // namespace tb::runtime::cuda
