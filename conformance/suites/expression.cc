// Each function has its own operator's suite, so these cases are about joining them.

#include "conformance/generate/builder/case_table.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {

void AddCases(const Expression& op, SuiteBuilder& suite) {
  AddTable(
      op,
      {.rows =
           {
               // A result that is read twice.
               "dtype=f32 src0=3x70|0x70|257x70 src1=70 "
               "steps=multiply(src0,src1);logistic(t0);subtract(t1,t0)",
               // Each step has its own numbers.
               "dtype=f32 src0=301 "
               "steps=leaky_relu(src0,0.1);clamp(t0,-0.15,1.5);linear(t1,3,-1);leaky_relu(t2,0.7);"
               "elu(t3,2);clamp(t4,-1.2,3)",
               // The most inputs, which broadcast along every axis.
               {"dtype=f32 src0=3x5x17 src1=17 src2=5x1 src3=3x1x1 src4=1 src5=3x5x17 src6=3x1x17 "
                "src7=5x17 "
                "steps=subtract(src1,src2);divide(t0,src3);min(src4,src5);max(src6,src7);prelu(t2,"
                "src0);squared_difference(t1,t3);add(t4,t5)",
                Placement::kScattered},
               // What each cast rounds away.
               "dtype=f16 src0=9x256 src0_dtype=f32 src2=9x256 dst_dtype=bf16 "
               "steps=cast(src0):f16;subtract(src0,t0);multiply(src0,src2);cast(t2):bf16;subtract("
               "t2,t3);add(t1,t4)",
               // A residual sum of quantized tensors.
               "dtype=u8 src0=65536 src1=65536 src1_dtype=s8 "
               "steps=dequantize(src0,0.029,7);dequantize(src1,0.017,-3);add(t0,t1);relu(t2);"
               "quantize(t3,0.031,5):u8",
               // Ties after an inexact step, which an integer step then reads.
               "dtype=s16 src0=2048 src0_dtype=f32 src1=2048 "
               "steps=tanh(src0);quantize(t0,0.0001,0):s16;subtract(t1,src1):saturate",
               // Integers that f32 does not hold, and that wrap.
               "dtype=s32 src0=999 src1=999 src1_dtype=u16 src2=999 src2_dtype=s64 dst_dtype=u32 "
               "steps=cast(src1):s32;multiply(src0,t0);cast(src2):s32:saturate;xor(t1,t2);cast(t3):"
               "u32",
               // A mask.
               {"dtype=f16 src0=4x67 src1=67 src2=4x1 src2_dtype=bool "
                "steps=less(src0,src1);classify(src0,1,0,1);or(t0,t1);xor(t2,src2);negate(src1);"
                "where(t3,src0,t4);cast(t5):f16",
                Placement::kUnaligned},
           },
       .full_rows =
           {
               "dtype=f32 src0=9999 src1=9999 "
               "steps=divide(src0,src1);erf(t0);exp(t1);power(t2,src1);rsqrt(t3);fmod(t4,src0)",
               "dtype=f32 src0=9999 src1=9999 "
               "steps=multiply(src0,src1);sin(t0);tan(t1);mish(t2);gelu_tanh(t3);hard_swish(t4);"
               "square(t5)",
               "dtype=s32 src0=3x70|5x3 src1=70|3 "
               "steps=divide(src0,src1);modulo(src0,src1);add(t0,t1)",
               "dtype=bool src0=999 src1=999 steps=not(src0);xor(t0,src1)",
               "dtype=bf16 src0=9999 src1=1 "
               "steps=exp(src0);round(t0);add(t1,src0);shrink(t2,1,0.25);multiply(src1,t3)",
               "dtype=f32 src0=9999 src1=9999 dst_dtype=bool "
               "steps=tanh(src0);logistic(src1);greater(t0,t1)",
               "dtype=f32 src0=2x3x2x3x2x5 src1=3x1x3x1x5 src2=2x1x2x1x2x1 dst_dtype=s64 "
               "steps=multiply(src0,src1);divide(t0,src2);cast(t1):s64;abs(t2)",
           },
       .typical = {"dtype=f16 src0=64x1001 src1=1001 steps=multiply(src0,src1);gelu(t0)",
                   "dtype=s8 src0=4099 "
                   "steps=dequantize(src0,0.03,1);swish(t0);quantize(t1,0.02,-100):s8"}},
      suite);
}

}  // namespace tessera::conformance
