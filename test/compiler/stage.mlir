// RUN: split-file --leading-lines %s %t
// RUN: not tbc check %t/arguments.mlir 2>&1 | FileCheck %t/arguments.mlir
// RUN: not tbc check %t/call.mlir 2>&1 | FileCheck %t/call.mlir
// RUN: not tbc check %t/loose.mlir 2>&1 | FileCheck %t/loose.mlir
// RUN: not tbc check %t/too_early.mlir 2>&1 | FileCheck %t/too_early.mlir
// RUN: not tbc check %t/too_late.mlir 2>&1 | FileCheck %t/too_late.mlir
// RUN: not tbc check %t/unknown_stage.mlir 2>&1 | FileCheck %t/unknown_stage.mlir
// RUN: not tbc check %t/no_level.mlir 2>&1 | FileCheck %t/no_level.mlir

//--- arguments.mlir
// CHECK: arguments.mlir:[[@LINE+1]]:1: error: an entry point has one block, no arguments
func.func @run(%x: tensor<f32>) {
  return
}

//--- call.mlir
func.func @run() {
  // CHECK: error: 'func.call' op has no place in the stage `source`
  func.call @run() : () -> ()
  return
}

//--- loose.mlir
// CHECK: error: 'tb.iota' op must be inside an entry point
%i = tb.iota {axis = 0} : tensor<4xi32>

//--- too_early.mlir
func.func @run() {
  %i = tb.iota {axis = 0} : tensor<4xi32>
  // CHECK: error: 'tb.copy' op has no place in the stage `source`
  %j = tb.copy %i : tensor<4xi32>
  return
}

//--- too_late.mlir
module attributes {tb.stage = "simplified"} {
  func.func @run() {
    %i = tb.iota {axis = 0} : tensor<4xi32>
    // CHECK: error: 'tb.stop_gradient' op has no place in the stage `simplified`
    %j = tb.stop_gradient %i : tensor<4xi32>
    return
  }
}

//--- unknown_stage.mlir
// CHECK: error: tb.stage must name a stage from `source` to `planned`
module attributes {tb.stage = "asm"} {}

//--- no_level.mlir
// CHECK: error: tb.target must name the target of this stage
module attributes {tb.stage = "fused"} {}
