import pytest

import cutlass_swizzle as cs

pytestmark = pytest.mark.filterwarnings("error")
PROFILER = """\
Problem,Provider,OperationKind,Operation,Status,m,n,k,A,B,C,D,batch_count,cta_m,Runtime
1,CUTLASS,gemm,one,success,64,32,16,bf16:row,bf16:column,void:column,f32:column,4,128,0.2
1,CUTLASS,gemm,two,success,64,32,16,bf16:row,bf16:column,f32:column,f32:column,4,256,0.3
2,CUTLASS,gemm,one,success,8,8,8,fe4m3:column,fe5m2:row,bf16:row,bf16:row,1,128,0.1
1,cuBLAS,gemm,,success,64,32,16,bf16:row,bf16:column,f32:column,f32:column,4,,0.2
"""
TUNABLE_OP = """\
Validator,PT_VERSION,2.6.0
GemmTunableOp_BFloat16_TN,tn_4096_96_11008,Default,0.04
GemmStridedBatchedTunableOp_float_NT,nt_64_128_32_B_96_ld_64_128_64
ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_32_8_16_ld_16_16_32_rw_0,Default,0.1
GemmTunableOp_c10::complex<float>_NN,nn_1_2_3,Default,0.1
"""


def read(folder, text):
    (path := folder / "log.csv").write_text(text)
    return [
        (*p.gemm_size, p.batch, " ".join(p.dtypes), p.layout_a[0] + p.layout_b[0] + p.layout_c[0])
        for p, *_ in cs.read_shapes(path)
    ]


def test_the_profilers_table_gives_each_problem_once(tmp_path):
    assert read(tmp_path, PROFILER) == [
        (64, 32, 16, 4, "bf16 bf16 f32", "rcc"),
        (8, 8, 8, 1, "e4m3 e5m2 bf16", "crr"),
    ]


def test_tunable_ops_names_are_in_column_major_order(tmp_path):
    assert read(tmp_path, TUNABLE_OP) == [
        (96, 4096, 11008, 1, "bf16 bf16 bf16", "rcr"),
        (128, 64, 32, 96, "f32 f32 f32", "crr"),
        (8, 32, 16, 1, "e5m2 e4m3 f16", "rcr"),
        (2, 1, 3, 1, "cf32 cf32 cf32", "rrr"),
    ]


def test_a_line_that_is_no_gemm_is_refused(tmp_path):
    with pytest.raises(cs.InputError, match=r"line 6: .* not one of TunableOp's GEMMs"):
        read(tmp_path, TUNABLE_OP + "GemmTunableOp_Half_TN,tn_40")


def test_an_operand_needs_its_layout(tmp_path):
    with pytest.raises(cs.InputError, match="line 4: A = 'fe4m3' must be a type and row or column"):
        read(tmp_path, PROFILER.replace("fe4m3:column", "fe4m3"))
