import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutlass_swizzle as cs

EXPECTED = [("up, 1", (4096, 1024, 512), 1, 0.5), ("é", (8, 16, 32), 3, 2.0)]


def read(folder, content, name="shapes.csv"):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(s.name, s.problem.gemm_size, s.problem.batch, s.weight) for s in cs.read_shapes(path)]


@given(
    st.sampled_from(",;\t|"),
    st.permutations(range(6)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "Shapes as m n k\n\n", "\ufeffLayers, 2026;;\n", "sep=;\n"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.booleans(),
)
def test_files_as_people_save_them(tmp_path, delimiter, order, newline, top, case, untidy):
    half = "0,5" if delimiter == ";" else "0.5"
    rows = [
        [case(heading) for heading in ("name", "m", "n", "k", "batch", "weight")],
        ['"up, 1"', "4096.0" if untidy else "4096", "1 024" if untidy else "1024", "512", "", half],
        *[[""] * 6] * untidy,
        ["é", "8", "16", "3.2E+01" if untidy else "32", "3", "2"],
    ]
    lines = [(delimiter + " " * untidy).join(row[i] for i in order) for row in rows]
    assert read(tmp_path, (top + "\n".join(lines) + "\n\n").replace("\n", newline)) == EXPECTED


@pytest.mark.filterwarnings("error")
def test_cutlass_heuristics_problem_list(tmp_path):
    entry = {"m": 8, "n": 16, "k": 32, "batch_count": 2, "layout": "ntn", "alpha": 1.0}
    entry |= {"dtype_a": "e4m3", "dtype_b": "e4m3", "dtype_c": "void", "dtype_d": "bf16"}
    (path := tmp_path / "problems.json").write_text(json.dumps([entry]))
    ((problem, *_),) = cs.read_shapes(path)
    assert (problem.batch, problem.dtypes) == (2, ("e4m3", "e4m3", "bf16"))
    assert (problem.layout_a, problem.layout_b, problem.layout_c) == ("column", "row", "column")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\nm,n,k\n1,2,3\n\n4,x,6\n", "line 5: n = 'x' is not a plain number"),
        ("m,n,k\n1,2\n", "line 2: k is missing"),
        ("m,n,k\n1,2,0\n", "line 2: k = 0"),
        ("m,n,k\n1,2,2.5\n", "line 2: k = 2.5"),
        ("m,n,k\n4,096,2,3\n", "line 2: 4 cells, but the table has 3 columns"),
        ("m;n;k\n4.096;2;3\n", "line 2: m = '4.096' could be a fraction"),
        ("m;n;k;weight\n1;2;3;1,500\n", "weight = '1,500' could be"),
        ("m,n,k,weight\n1,2,3,-1\n", "weight = -1"),
        ("m,n,k,M\n1,2,3,4\n", "M = '4' contradicts m = '1'"),
        ('m,n,k,name\n1,2,3,"a\n4,5,6,b\n', "line 2: a quote is not closed"),
        ("name,m,n,k\na,1,2,3\nTotal,1,2,3\n", "line 3: The row 'Total' looks like a total"),
        ("1,2,3\n", "no header"),
        ("m,n,k\n", "no shapes"),
        ("m,n,k\n1,2,3".encode("utf-16"), "not UTF-8"),
        ('[{"m": 1, "n": 1, "k": 1}, {"m": 1}]', "problem 2: n is missing"),
        ('[{"m": 1', "not valid JSON"),
        ('{"m": 1}', "problem 1: n is missing"),
        (
            "name,m,n,k,data_type\na,1,2,3,bf16\nb,1,2,3,bf61",
            "line 3: data_type = 'bf61' is no element type .did you mean bf16",
        ),
        ("m,n,k,layout_b\n1,2,3,row\n1,2,3,colum", "line 3: .*'colum'"),
        ("B,m,n,k\n2,1,2,3\n-,1,2,3", "line 3: B = '-' is not a plain number"),
        ("m,n,k,dtype\n1,2,3,bf16\n1,2,3,", "line 3: This shape has no dtype"),
        ("m,n,k,sparsity\n1,2,3,0.5", "line 2: sparsity = '0.5' is not understood"),
        ("m,n,k,batch_cuont\n1,2,3,8", "did you mean batch"),
        ('[{"m":1, "n":1, "k":1, "batch":2, "batch_count":3}]', "contradicts batch = 2"),
        pytest.param("m,n,k\n" + "1,1,1\n" * 100_001, "more than 100,000 shapes", id="rows"),
        pytest.param(b" " * 8_000_001, "larger than 8,000,000 bytes", id="bytes"),
    ],
)
def test_a_bad_file_is_named_by_line_and_cause(tmp_path, content, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        read(tmp_path, content)


@pytest.mark.filterwarnings("ignore::cutlass_swizzle.InputWarning")
@given(st.text('mnk,;"\n\r\0 1.e-[]{}', max_size=40))
def test_any_text_reads_or_gives_our_error(tmp_path, text):
    try:
        shapes = read(tmp_path, "m,n,k\n" * (len(text) % 2) + text)
    except cs.SwizzleError as error:
        assert "shapes.csv" in str(error)
    else:
        assert all(min(size) >= 1 for _, size, _, _ in shapes)


@pytest.mark.parametrize(
    "content",
    [
        "m,n,k\n#9,9,9\n1,2,3\n",
        'm,n,k\n # a 5" remark, "unclosed\n1,2,3\n"# quoted, by a spreadsheet",,\n',
        "# k,n,m\nm,n,k\n1,2,3\n",
        "# m n k\n1.000000000000000000e+00 2.000000000000000000e+00 3.000000000000000000e+00\n",
        "#,m,n,k\n7,1,2,3\n",
    ],
)
def test_comments_are_not_shapes(tmp_path, content):
    assert read(tmp_path, content) == [("", (1, 2, 3), 1, 1)]


def test_a_commented_row_could_be_a_name_so_it_is_mentioned(tmp_path):
    with pytest.warns(cs.InputWarning, match="Rows that start with # are comments"):
        shapes = read(tmp_path, 'name,m,n,k\n#old,9,9,9\n"#1",1,2,3\n"a\n#b",4,5,6\n')
    assert [name for name, *_ in shapes] == ["#1", "a\n#b"]


def test_an_empty_type_is_the_one_given_for_the_file(tmp_path):
    (path := tmp_path / "s.csv").write_text("m,n,k,dtype\n1,2,3,e4m3\n1,2,3,")
    assert [each.problem.dtype for each in cs.read_shapes(path, dtype="bf16")] == ["e4m3", "bf16"]


@pytest.mark.filterwarnings("error")
def test_b_is_the_batch_and_each_matrix_has_its_type_and_layout(tmp_path):
    (path := tmp_path / "s.csv").write_text(
        "B,M,N,K,dtype,dtype_c,layout\n8,1,2,3,torch.bfloat16,,rcr\n1,1,2,3,e5m2,float32,NTT"
    )
    first, second = (shape.problem for shape in cs.read_shapes(path))
    assert first == cs.GemmProblem(m=1, n=2, k=3, batch=8, dtype="bf16")
    assert second.dtypes == ("e5m2", "e5m2", "f32")
    assert (second.layout_a, second.layout_b, second.layout_c) == ("column", "row", "row")


@pytest.mark.filterwarnings("always::cutlass_swizzle.InputWarning")
def test_the_command_says_each_thing_once(cli, tmp_path):
    (path := tmp_path / "s.csv").write_text("m,n,k,dtype,time\n" + "64,64,64,fp8,1\n" * 3)
    code, _, error = cli("recommend", "--shapes", path, "--dtype", "bf16", "--among", "Identity1")
    assert code == 0
    causes = ("assumed to be e4m3", "no part of a GEMM: 'time'", "bf16 has no effect")
    assert [error.count(cause) for cause in causes] == [1] * 3


def test_json_that_was_converted_from_a_table(tmp_path):
    row = {"name": "a", "M": "1", "N": "2", "K": "3", "batch": "", "weight": "1.5"}
    assert read(tmp_path, json.dumps([row])) == [("a", (1, 2, 3), 1, 1.5)]
