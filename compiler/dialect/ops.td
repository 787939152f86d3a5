// The `tb` dialect. Each op's description is its specification.

include "compiler/dialect/base.td"
include "compiler/dialect/program_ops.td"
include "compiler/dialect/elementwise_ops.td"
include "compiler/dialect/index_ops.td"
include "compiler/dialect/reduction_ops.td"
include "compiler/dialect/loop_ops.td"
include "compiler/dialect/selection_ops.td"
include "compiler/dialect/gradient_ops.td"
include "compiler/dialect/layout_ops.td"
include "compiler/dialect/schedule_ops.td"
