// The dialect, its types and its enumerations.

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tb_Dialect : Dialect {
  let name = "tb";
  let cppNamespace = "::tb";
  let summary = "Training programs over dense tensors of static shape";
  let description = [{
    Tensors are row-major values with at least one element. Nothing broadcasts or converts
    implicitly. Integers are signed and wrap on overflow.

    The 16-bit floats are for storage and for contractions. Other ops only move, choose and convert
    them, or sum f16 over the ranks, and no variable holds them.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let hasConstantMaterializer = 1;
}

class Tb_Op<string mnemonic, list<Trait> traits = []> : Op<Tb_Dialect, mnemonic, traits>;

def Tb_HasElements : CPred<"::llvm::cast<::mlir::ShapedType>($_self).getNumElements() > 0">;
class Tb_TensorOf<list<Type> elements>
    : RankedTensorOf<elements, [HasStaticShapePred, Tb_HasElements], "non-empty static tensor">;
def Tb_FloatTensor : Tb_TensorOf<[F32, F64]>;
def Tb_IntTensor : Tb_TensorOf<[I32, I64]>;
def Tb_BoolTensor : Tb_TensorOf<[I1]>;
def Tb_NumberTensor : Tb_TensorOf<[F32, F64, I32, I64]>;
def Tb_SummandTensor : Tb_TensorOf<[F16, F32, F64, I32, I64]>;
def Tb_PlainTensor : Tb_TensorOf<[F32, F64, I32, I64, I1]>;
def Tb_FactorTensor : Tb_TensorOf<[F16, BF16, F32, F64]>;
def Tb_Tensor : Tb_TensorOf<[F16, BF16, F32, F64, I32, I64, I1]>;

// I64Attr, read as the signed type that sizes and axes have everywhere else.
def Tb_IntAttr : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer attribute"> {
  let convertFromStorage = "$_self.getInt()";
}

// Each result element depends only on the operand elements at the same index.
def Tb_Pointwise : NativeOpTrait<"Pointwise"> { let cppNamespace = "::tb"; }

// Each result element is a cheap function of a few operand elements, at computed indices.
def Tb_Indexing : NativeOpTrait<"Indexing"> { let cppNamespace = "::tb"; }

class Tb_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::tb";
}

// The artifact's schema says what each role means.
def Tb_Role : Tb_Enum<"Role", "role of a variable",
    ["Param", "State", "Optimizer", "Staged", "Input", "Setting", "Context", "Output"]>;
def Tb_Predicate : Tb_Enum<"Predicate", "comparison", ["Eq", "Ne", "Lt", "Le", "Gt", "Ge"]>;
def Tb_ConvKind : Tb_Enum<"ConvKind", "tensor that a convolution computes",
    ["Output", "Input", "Filter"]>;
def Tb_ConvMethod : Tb_Enum<"ConvMethod", "way to compute a convolution",
    ["Direct", "Depthwise", "Winograd"]>;
def Tb_Combiner : Tb_Enum<"Combiner", "way to combine elements", ["Sum", "Max", "Min"]>;
