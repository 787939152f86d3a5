// Ops whose operands and result all have one shape.

class Tb_UnaryOp<string mnemonic, Type type, string text>
    : Tb_Op<mnemonic, [Pure, Tb_Pointwise, SameOperandsAndResultType]> {
  let summary = text;
  let arguments = (ins type:$input);
  let results = (outs type:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

def Tb_NegOp : Tb_UnaryOp<"neg", Tb_NumberTensor, "Negation">;
def Tb_AbsOp : Tb_UnaryOp<"abs", Tb_NumberTensor, "Absolute value">;
def Tb_FloorOp : Tb_UnaryOp<"floor", Tb_FloatTensor, "Rounds toward minus infinity">;
def Tb_SqrtOp : Tb_UnaryOp<"sqrt", Tb_FloatTensor, "Square root">;
def Tb_ExpOp : Tb_UnaryOp<"exp", Tb_FloatTensor, "Natural exponential">;
def Tb_LogOp : Tb_UnaryOp<"log", Tb_FloatTensor, "Natural logarithm">;
def Tb_Log1pOp : Tb_UnaryOp<"log1p", Tb_FloatTensor, "log(1 + x), accurate near zero">;
def Tb_SinOp : Tb_UnaryOp<"sin", Tb_FloatTensor, "Sine">;
def Tb_CosOp : Tb_UnaryOp<"cos", Tb_FloatTensor, "Cosine">;
def Tb_TanhOp : Tb_UnaryOp<"tanh", Tb_FloatTensor, "Hyperbolic tangent">;
def Tb_ErfOp : Tb_UnaryOp<"erf", Tb_FloatTensor, "Error function">;
def Tb_NotOp : Tb_UnaryOp<"not", Tb_BoolTensor, "Logical negation">;

class Tb_BinaryOp<string mnemonic, Type type, string text>
    : Tb_Op<mnemonic, [Pure, Tb_Pointwise, SameOperandsAndResultType]> {
  let summary = text;
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

def Tb_AddOp : Tb_BinaryOp<"add", Tb_NumberTensor, "Sum">;
def Tb_SubOp : Tb_BinaryOp<"sub", Tb_NumberTensor, "Difference">;
def Tb_MulOp : Tb_BinaryOp<"mul", Tb_NumberTensor, "Product">;
def Tb_DivOp : Tb_BinaryOp<"div", Tb_NumberTensor, "Quotient"> {
  let description = [{ An integer quotient rounds toward minus infinity, and x / 0 is 0. }];
}
def Tb_RemOp : Tb_BinaryOp<"rem", Tb_IntTensor, "lhs - div(lhs, rhs) * rhs">;
def Tb_PowOp : Tb_BinaryOp<"pow", Tb_FloatTensor, "Power">;
def Tb_MaxOp : Tb_BinaryOp<"max", Tb_NumberTensor, "The larger operand"> {
  let description = [{
    NaN if either is. On a tie the gradient goes to `rhs`, so max(x, 0) has slope 0 at 0.
  }];
}
def Tb_MinOp : Tb_BinaryOp<"min", Tb_NumberTensor, "The smaller operand"> {
  let description = [{ NaN if either is. On a tie the gradient goes to `rhs`. }];
}
def Tb_AndOp : Tb_BinaryOp<"and", Tb_BoolTensor, "Logical and">;
def Tb_OrOp : Tb_BinaryOp<"or", Tb_BoolTensor, "Logical or">;

def Tb_HashOp : Tb_BinaryOp<"hash", Tb_TensorOf<[I64]>, "63 random bits for a key and a counter"> {
  let description = [{
    Output number `rhs`, from 0, of the SplitMix64 generator seeded with `lhs`, without its last
    bit. It derives keys as well as draws. In unsigned 64-bit arithmetic:

        z = lhs + (rhs + 1) * 0x9E3779B97F4A7C15
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB
        result = (z ^ (z >> 31)) >> 1
  }];
}

def Tb_CompareOp : Tb_Op<"compare", [Pure, Tb_Pointwise, SameTypeOperands,
    TypesMatchWith<"the result is boolean, in the operands' shape", "lhs", "result",
                   "::tb::boolTensorLike($_self)">]> {
  let summary = "Comparison";
  let description = [{ A NaN satisfies `ne` and nothing else. False is less than true. }];
  let arguments = (ins Tb_Predicate:$predicate, Tb_PlainTensor:$lhs, Tb_PlainTensor:$rhs);
  let results = (outs Tb_BoolTensor:$result);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)";
}

def Tb_SelectOp : Tb_Op<"select", [Pure, Tb_Pointwise,
    AllTypesMatch<["on_true", "on_false", "result"]>,
    TypesMatchWith<"the condition is boolean, in the result's shape", "result", "condition",
                   "::tb::boolTensorLike($_self)">]> {
  let summary = "Chooses between two elements";
  let arguments = (ins Tb_BoolTensor:$condition, Tb_Tensor:$on_true, Tb_Tensor:$on_false);
  let results = (outs Tb_Tensor:$result);
  let assemblyFormat = "$condition `,` $on_true `,` $on_false attr-dict `:` type($result)";
}

def Tb_CastOp : Tb_Op<"cast", [Pure, Tb_Pointwise, AllShapesMatch<["input", "result"]>]> {
  let summary = "Converts to another element type";
  let description = [{
    A float becomes an integer by dropping its fraction; it saturates, and NaN gives 0. A narrower
    integer keeps the low bits. Every number but 0 is true, and true is 1. A 16-bit float is the
    f32 rounded to nearest, with ties to even.
  }];
  let arguments = (ins Tb_Tensor:$input);
  let results = (outs Tb_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
}
