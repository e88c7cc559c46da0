import json
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_swizzle as cs

pytestmark = pytest.mark.filterwarnings("error")
PROFILER = "Problem,Provider,OperationKind,m,n,k,problem-sizes,A,B,C,D\n"
OPERANDS = "bf16:row,bf16:column,void:row,bf16:row\n"
MOE = cs.GroupedProblem(m=[512, 0, 96], n=16, k=32)


def gemm(**fields):
    return cs.GemmProblem(m=8, n=16, k=32, **fields)


def blas(a, b, **fields):
    return gemm(layout_a=a, layout_b=b, layout_c="column", **fields)


@pytest.fixture
def read(tmp_path):
    def shapes(text, name="shapes.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return cs.read_shapes(tmp_path / name)

    return shapes


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("M,K,N,in_dtype,outdtype\n8,32,16,bf16,float", gemm(dtype="bf16", dtype_c="f32")),
        ("M,N,K,q_dtype_w\n8,16,32,torch.int8", gemm(dtype_a="s8", dtype_b="s8")),
        ("M,N,K,Precision\n8,16,32,CUDA_R_16BF", gemm(dtype="bf16")),
        ("m,n,k,a_layout\n8,16,32,ColumnMajor", gemm(layout_a="column")),
        ("m,n,k,a_t,b_t\n8,16,32,false,true", blas("column", "row")),
        (
            "[0]:transA,transB,m,n,k,b_type\nT,N,8,16,32,bf8_r",
            blas("row", "column", dtype_b="e5m2"),
        ),
        ("```\n| m | n | k |\n|---|--:|:-:|\n| 8 | 16 | 32 |\n```\n", gemm()),
        ("(B, M, K, N);dtype\n(2, 8, 32, 16);bf16", gemm(batch=2, dtype="bf16")),
        ("shape\n8x16x32", gemm()),
        ("[0]m,n,k,dtype,d_type\n8,16,32,bf16_r,fp16_r", gemm(dtype="bf16", dtype_c="f16")),
        ("# a remark\r\n" * 60 + "m,n,k\r\n8,16,32", gemm()),
        ('{"shapes": [{"shape": [8, 16, 32]}]}', gemm()),
        ("- m: 8\n  n: 16\n  k: 32\n  transA: N\n  transB: T\n", blas("column", "row")),
        ("# log\n- { M: 8, N: 16, K: 32, a_type: i8_r }\n", gemm(dtype_a="s8")),
        ("rocblas-bench --transposeB T -m 8 -n 16 -k 32", blas("column", "row", dtype="f32")),
        ("hipblaslt-bench -r bf16_r -m 8 -n 16 -k 32", blas("column", "column", dtype="bf16")),
        ("#!/bin/sh\n./gemm --dtype=half --l=2 --m=8 --k=32 --n=16", gemm(batch=2)),
        ("Math: 1\n" * 200 + f"{PROFILER}1,CUTLASS,gemm,8,16,32,,{OPERANDS}", None),
        ("m;n;k;groups\n[512, 0, 96];16;32;3", MOE),
        ('[{"m": [512, 0, 96], "n": 16, "k": 32, "batch": 1}]', MOE),
        ("G,M,N,K\n2,8,16,32", cs.GroupedProblem(m=[8, 8], n=16, k=32)),
        ('m,n,k\n"1,048,576",16,32', cs.GemmProblem(m=2**20, n=16, k=32)),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "",
)
def test_one_problem_in_many_forms(read, text, problem):
    problem = problem or gemm(dtype_a="bf16", dtype_b="bf16", dtype_c="bf16")
    assert [shape.problem for shape in read(text)] == [problem]


@pytest.mark.parametrize(
    "text",
    [
        "Layer,M,N,K,count,\nup,8,16,32,7,\nup,8,16,32,1,",
        '{"name": "up", "m": 8, "n": 16, "k": 32, "calls": 7}\r\n{"label": "up", "mnk": "8x16x32"}',
        "   7 x -r h --name up -m 8 -n 16 -k 32\nx -r h --name=up -m 8 -n 16 -k 32",
    ],
)
def test_names_and_weights(read, text):
    assert [shape[:3] for shape in read(text)] == [(gemm(), 7, "up"), (gemm(), 1, "up")]


def test_the_profilers_grouped_problem(read):
    row = f"1,CUTLASS,grouped_gemm,,,,'[8x16x32][0x24x64]',{OPERANDS}"
    ((problem, *_),) = read(PROFILER + row * 2)
    assert (problem.m, problem.n, problem.k) == ((8, 0), (16, 24), (32, 64))


def test_a_fused_moe_row_is_two_grouped_gemms(read):
    shapes = read("token,model_dim,inter_dim,expert,topk,use_g1u1\n3,64,24,4,2,1\n1,64,24,2,1,0")
    assert [(problem.m, *problem.gemm_size[1:]) for problem, *_ in shapes] == [
        ((2, 2, 1, 1), 48, 64),
        ((2, 2, 1, 1), 64, 24),
        ((1, 0), 24, 64),
        ((1, 0), 64, 24),
    ]


@pytest.mark.parametrize(
    ("keys", "fields"),
    [
        (dict(dtype="e4m3", use_fast_acc=False, beta=1), dict(dtype="e4m3", residual=True)),
        (dict(dtype="e4m3", use_fast_acc=True, beta=0), dict(dtype="e4m3", fast_accum=True)),
        (dict(alignment_a=1, alignment_b=2), dict(alignment_a=1, alignment_b=2)),
        (dict(lda=34), dict(alignment_a=2)),
        (dict(dtype="nvfp4"), dict(dtype="e2m1", scaling="nvfp4")),
    ],
)
def test_all_that_changes_the_kernel_is_read(read, keys, fields):
    assert read(json.dumps([dict(m=8, n=16, k=32) | keys]))[0].problem == gemm(**fields)


def test_a_benchmarks_table_loses_its_times_and_its_average(read):
    text = (
        "  (M, N, K)    triton-tflops\n-----------  -----\n(8, 16, 32)    1.5\n    average    1.5\n"
    )
    with pytest.warns(cs.InputWarning, match="no part of a GEMM: 'triton-tflops'"):
        assert [shape.problem for shape in read(text)] == [gemm()]


LAUNCH = "m,n,k,batch,launch,groups\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("PK\x03\x04", "workbook"),
        ("m,n,k,dtype\n8,16,32,torch.float8_e4m3fnuz", "AMD's FP8"),
        ("m,n,k,type\n8,16,32,forward", "'forward' is no element type"),
        ("m,n,k,weight,count\n8,16,32,1,9", "contradicts weight"),
        ("m,n,k,launch\n8,16,32,1", "needs the column groups"),
        ("m,n,k,transA\n8,16,32,maybe", "must be N or T"),
        ("./bf16_gemm --m=8 --k=32 --n=16", "names no type"),
        (
            "--routine gemm_fp8_nt_groupwise --m 4 --n 8 --k 8 --out_dtype bfloat16",
            "not known to be a plain GEMM",
        ),
        ("Problem,Provider,OperationKind,conv_kind,n,h,w,c,k\n", "has convolutions"),
        ("Results\nbatch_size,N,K\n1,2,3", "Line 2 lacks m"),
        ("shape\n1x2", "line 2: shape = '1x2' must be m x n x k"),
        ("bench --m=128,256,512 --n=1 --k=1", "line 1: a command must give m as one number"),
        ("- m: 1\n  n: [2]\n", "line 2: YAML must be a flat list"),
        ("- &a {m: 1}\n- *a\n", "no header"),
        ("- {m: 1, n: 2\n", "not valid YAML"),
        ('{"a": [{}], "b": [{}]}', "There are 2 lists"),
        ("m,n,k,batch\n[1 2],2,3,4", "batch = 4 cannot go with groups"),
        ("m,n,k,groups\n[1 2],2,3,4", "groups = 4, but 2 are listed"),
        ("m,n,k,groups\n1,2,3,1000000000", "limit is 65,536"),
        ("m,n,k,groups\n" + "1,2,3,65536\n" * 99, "over 4,000,000 groups"),
        (LAUNCH + "1,2,3,2,a,3\n4,2,3,2,a,3", "line 2: This launch has groups = 3, and its rows"),
        (LAUNCH + "1,2,3,1,a,3\n4,2,3,1,a,4", "may differ only in m, n, k and batch"),
        (
            LAUNCH + "1,2,3,1,a,3\n1,2,3,1,,\n1,2,3,1,a,3",
            "line 4: The rows of launch a must follow",
        ),
        ("token,model_dim,inter_dim,expert,topk\n1,8,8,4,-1", "line 2: topk = '-1'"),
    ],
    ids=lambda each: each[:30],
)
def test_a_refusal_names_the_cause(read, text, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        read(text)


STARTS = ["", LAUNCH, PROFILER, "shape,g\n", "- m: 1\n", "- {m: ", "x -m 1 -n 1 -k 1", "1x1x1\n"]
PIECES = [*",\n:-[]{}'\" x012", "Validator,", "GemmTunableOp_Half_TN,tn_1_", " --batch", "f16:row"]
CELLS = st.none() | st.integers(-1, 3) | st.sampled_from(["t", "[1]", 1.5, True, [], [1, 0], {}])
KEYS = st.sampled_from(
    [
        "m",
        "n",
        "k",
        "batch",
        "groups",
        "launch",
        "weight",
        "name",
        "dtype",
        "type",
        "layout",
        "transA",
    ]
)


@given(
    st.builds(str.__add__, st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES)).map("".join))
    | st.dictionaries(KEYS, CELLS).map(lambda each: json.dumps([dict(m=1, n=1, k=1) | each]))
)
def test_any_form_reads_or_gives_our_error(read, text):
    warnings.simplefilter("ignore", cs.InputWarning)  # pytest restores the filters
    try:
        shapes = read(text)
    except cs.SwizzleError as error:
        assert "shapes.txt" in str(error)
    else:
        assert all(min(shape.problem.gemm_size) >= 1 for shape in shapes)


@pytest.mark.parametrize(("column", "cell"), [("out_dtype", "auto"), ("count", "n/a"), ("bs", "x")])
def test_one_bad_cell_refuses_the_table(read, column, cell):
    with pytest.raises(cs.InputError, match=f"line 3: {column} = '{cell}'"):
        read(f"m,n,k,{column}\n8,16,32,\n8,16,32,{cell}")
