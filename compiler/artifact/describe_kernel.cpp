#include "compiler/artifact/describe.h"
#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/dialect/shapes.h"

using namespace mlir;

namespace tb {
namespace {

schema::ConvolutionKind kindOf(LibraryConvOp op) {
  switch (op.getKind()) {
  case ConvKind::Output:
    return schema::ConvolutionKind::Forward;
  case ConvKind::Input:
    return schema::ConvolutionKind::InputGradient;
  case ConvKind::Filter:
    return schema::ConvolutionKind::FilterGradient;
  }
  llvm_unreachable("unknown kind of convolution");
}

schema::ConvolutionT describeCall(LibraryConvOp op) {
  schema::ConvolutionT call;
  call.kind = kindOf(op);
  call.dtype = dtypeOf(elementType(op));
  call.input = shapeOf(op.getInput()).vec();
  call.filter = shapeOf(op.getFilter()).vec();
  call.output = shapeOf(op.getOutput()).vec();
  call.strides = op.getStrides().vec();
  call.dilations = op.getDilations().vec();
  call.padding = op.getPadding().vec();
  return call;
}

schema::MatmulT describeCall(LibraryMatmulOp op) {
  const DimsRef shape = shapeOf(op);
  schema::MatmulT call;
  call.dtype = dtypeOf(elementType(op));
  call.batch = elementCount(shape.drop_back(2));
  call.rows = shape.drop_back().back();
  call.columns = shape.back();
  call.depth = swapLastAxes(shapeOf(op.getLhs()), op.getTransposeLhs()).back();
  call.transpose_lhs = op.getTransposeLhs();
  call.transpose_rhs = op.getTransposeRhs();
  return call;
}

} // namespace

schema::KernelT describeKernel(FusionOp fusion, const KernelInfo& info) {
  schema::KernelT kernel;
  kernel.flops = info.flops;
  for (const Phase& source : info.phases) {
    schema::PhaseT& phase = append(kernel.phases);
    phase.symbol = source.symbol;
    phase.tasks = source.tasks;
  }
  Operation* hero = findHero(fusion);
  if (auto conv = dyn_cast_if_present<LibraryConvOp>(hero))
    kernel.call.Set(describeCall(conv));
  if (auto matmul = dyn_cast_if_present<LibraryMatmulOp>(hero))
    kernel.call.Set(describeCall(matmul));
  return kernel;
}

} // namespace tb
