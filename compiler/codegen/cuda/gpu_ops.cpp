#include "compiler/codegen/cuda/gpu_ops.h"

#include "compiler/codegen/cuda/gpu_level.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;

namespace tb::cuda {
namespace {

constexpr unsigned kSharedAddressSpace = 3;

gpu::GPUModuleOp kernelsOf(ModuleOp module) { return *module.getOps<gpu::GPUModuleOp>().begin(); }

/// The hardware moves 32 bits at a time.
Value shuffle(CodeBuilder& code, Value value, Value offset, gpu::ShuffleMode mode) {
  Type word = code.builder().getI32Type();
  int64_t bits = getElementTypeOrSelf(value).getIntOrFloatBitWidth() *
                 (CodeBuilder::isVector(value) ? code.lanes() : 1);
  auto move = [&](Value one) {
    return code.create<gpu::ShuffleOp>(one, offset, code.index(kWarpThreads), mode)
        .getShuffleResult();
  };
  if (bits == 32)
    return move(value);
  Value words = code.reinterpret(value, VectorType::get(bits / 32, word));
  for (int64_t i = 0; i < bits / 32; ++i)
    words = code.create<LLVM::InsertElementOp>(words, move(code.lane(words, i)), code.index(i));
  return code.reinterpret(words, value.getType());
}

} // namespace

OwningOpRef<ModuleOp> createKernelModule(MLIRContext& context) {
  registerNVVMDialectTranslation(context);
  context.loadDialect<gpu::GPUDialect, NVVM::NVVMDialect>();
  Location loc = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
  gpu::GPUModuleOp::create(builder, loc, "kernels");
  return module;
}

void addKernel(CodeBuilder& code, ModuleOp module, const KernelSignature& signature,
               function_ref<void(ArrayRef<Value>)> body) {
  OpBuilder& builder = code.builder();
  builder.setInsertionPointToEnd(kernelsOf(module).getBody());
  SmallVector<Type> pointers(signature.pointers.size(), code.pointerType());
  auto kernel = code.create<gpu::GPUFuncOp>(signature.name, builder.getFunctionType(pointers, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  kernel.setKnownBlockSize(ArrayRef<int32_t>{kBlockThreads, 1, 1});
  if (signature.takesAllRegisters)
    kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), builder.getI32IntegerAttr(1));
  SmallVector<DictionaryAttr> attributes;
  for (Access access : signature.pointers) {
    NamedAttrList promises;
    if (access != Access::MayAlias)
      promises.append(LLVM::LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr());
    if (access == Access::ReadOnly)
      promises.append(LLVM::LLVMDialect::getReadonlyAttrName(), builder.getUnitAttr());
    attributes.push_back(promises.getDictionary(builder.getContext()));
  }
  kernel.setAllArgAttrs(attributes);
  builder.setInsertionPointToStart(&kernel.front());
  body(SmallVector<Value>(kernel.getArguments()));
  code.create<gpu::ReturnOp>();
}

Value blockIndex(CodeBuilder& code) {
  return code.create<arith::IndexCastOp>(code.indexType(),
                                         code.create<gpu::BlockIdOp>(gpu::Dimension::x));
}

Value threadIndex(CodeBuilder& code) {
  return code.create<arith::IndexCastOp>(code.indexType(),
                                         code.create<gpu::ThreadIdOp>(gpu::Dimension::x));
}

Value sharedMemory(CodeBuilder& code, int64_t bytes) {
  OpBuilder& builder = code.builder();
  auto kernel = builder.getInsertionBlock()->getParent()->getParentOfType<gpu::GPUFuncOp>();
  auto type = LLVM::LLVMArrayType::get(builder.getI8Type(), bytes);
  // The buffer stands just before its kernel.
  auto buffer = dyn_cast_if_present<LLVM::GlobalOp>(kernel->getPrevNode());
  if (!buffer) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(kernel);
    buffer = code.create<LLVM::GlobalOp>(type, /*isConstant=*/false, LLVM::Linkage::Internal,
                                         (kernel.getName() + "_shared").str(), Attribute(),
                                         kVectorBytes, kSharedAddressSpace);
  }
  if (cast<LLVM::LLVMArrayType>(buffer.getGlobalType()).getNumElements() < type.getNumElements())
    buffer.setGlobalType(type);
  return code.create<LLVM::AddrSpaceCastOp>(code.pointerType(),
                                            code.create<LLVM::AddressOfOp>(buffer));
}

void barrier(CodeBuilder& code) { code.create<gpu::BarrierOp>(); }

Value shuffleXor(CodeBuilder& code, Value value, int64_t distance) {
  return shuffle(code, value, code.index(distance), gpu::ShuffleMode::XOR);
}

Value shuffleFrom(CodeBuilder& code, Value value, Value source) {
  return shuffle(code, value, source, gpu::ShuffleMode::IDX);
}

Value ballot(CodeBuilder& code, Value condition) {
  return code.create<NVVM::VoteSyncOp>(code.indexType(), code.index(-1), condition,
                                       NVVM::VoteSyncKind::ballot);
}

LogicalResult lowerGpuOps(ModuleOp module) {
  MLIRContext* context = module.getContext();
  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateGpuToNVVMConversionPatterns(types, patterns);
  populateLibDeviceConversionPatterns(types, patterns);

  // libdevice's square root is approximate by default, so that one is left to LLVM.
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation*) { return true; });
  target.addIllegalDialect<gpu::GPUDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  target.addIllegalOp<math::ExpOp, math::LogOp, math::Log1pOp, math::SinOp, math::CosOp,
                      math::TanhOp, math::ErfOp, math::PowFOp>();
  gpu::GPUModuleOp kernels = kernelsOf(module);
  if (failed(applyPartialConversion(kernels, target, std::move(patterns))))
    return failure();

  module.getBody()->getOperations().splice(module.getBody()->end(),
                                           kernels.getBody()->getOperations());
  kernels.erase();
  return success();
}

} // namespace tb::cuda
