// Regression cases from mutation testing. Each kills a mutant that survived the rest of the default
// tier, and runs the very program that was mutated. See docs/internals/mutation.md.

#ifndef TESSERA_CONFORMANCE_SUITES_MUTATION_REGRESSIONS_H_
#define TESSERA_CONFORMANCE_SUITES_MUTATION_REGRESSIONS_H_

namespace tessera::conformance {

inline constexpr const char* kMutationRegressionCases[] = {
    // Work-items past the window's end.
    "scatter_elements dtype=bf16 src=7x8 indices=12x7 updates=12x7",
    "scatter_elements dtype=f16 src=7x3 indices=7x1114 updates=7x1114 axis=-1 update=add "
    "variant=plain:width=8",
    // Several images and heads.
    "attention dtype=bf16 query=2x3x6x72 key=2x3x8x72 value=2x3x8x72 mask=8 bias=6x8 "
    "undefined=zero variant=matrix_portable:keys=16,stages=2,warps=1",
    // A set that ends between a work-group's lanes.
    "instance_norm dtype=bf16 src=2x17x6 scale=6 bias=6 groups=3 "
    "variant=normalize:held=1,lanes=2,width=2",
    // A zero point that the rule must leave out.
    "output_stage dtype=s16 src=9x2 bias=2 rule=integer_scale multiplier=1234567891 shift=31 "
    "offset=-7 dst_zero_point=5 variant=plain",
    // A second row of blocks.
    "pack_rhs dtype=u8 src=2x3x4x24 n0=3 k0=1 h0=4",
    // A tile that starts on the last column.
    "winograd_input dtype=f16 src=2x5x4x12 tile=4 pad=1,1,1,2 src_strides=320,64,16,1 "
    "src_offset=24 dst_strides=128,16,1 dst_offset=24",
    // The last columns of a tile of output channels.
    "conv3d dtype=s8 src=1x3x4x12x8 weights=28x3x3x3x4 bias=28 pad=1 groups=2 src_scale=0.03125 "
    "src_zero_point=-9 weights_scale=1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1 "
    "dst_dtype=u8 dst_scale=16 dst_zero_point=125 "
    "variant=direct:k0=4,local_m=1,local_n=1,m0=6,n0=16,pack_weights=1",
    // A partial block of keys after whole ones.
    "attention dtype=f16 query=3x3x16x16 key=3x3x37x16 value=3x3x37x8 "
    "variant=matrix_portable:keys=16,stages=2,warps=8",
    // A depth that ends inside a step.
    "conv3d dtype=u8 src=1x16x3x8x8 weights=16x16x3x3x3 bias=16 layout=ncdhw stride=1,2,2 "
    "pad=1,0,0,1,1,1 src_offset=48 src_scale=0.0217 src_zero_point=120 weights_offset=48 "
    "weights_constant=1 "
    "weights_scale=0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01,0.01 "
    "weights_zero_point=131 bias_offset=12 dst_dtype=s8 dst_offset=48 dst_scale=0.457749 "
    "dst_zero_point=-5 "
    "variant=implicit_gemm.matrix_portable:k=32,m=32,n=32,repack=4,resident=2,stages=3,warps_m=2,"
    "warps_n=2",
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_MUTATION_REGRESSIONS_H_
