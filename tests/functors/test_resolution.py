"""Names of any width, the choice of family, and options that do nothing."""

import concurrent.futures
import inspect
import multiprocessing
import pickle

import pytest
from support import on_tiles

import cutlass_swizzle as cs
from cutlass_swizzle.testing import isolated_registry

GEMM = {"m": 1024, "n": 1024, "k": 1024}
MOE = GEMM | {"m": [512, 0, 96]}


@pytest.mark.parametrize(
    "name", ["GroupedM1", "GroupedM64", "GroupedN3", "SnakeM5", "Sm100AlongN3"]
)
def test_any_width_resolves(name):
    functor = cs.get_functor(name.lower())
    assert (functor.name, functor) == (name, cs.get_functor(name))
    assert cs.verify(on_tiles(name, 70, 9)).ok
    assert functor not in cs.get_swizzling_functors(functor.kernels[0])


@pytest.mark.parametrize("width", [1, 3, 8, 64])
def test_grouped_m_needs_no_plugin(width):
    with_plugin = on_tiles(f"GroupedM{width}", 70, 9).work()
    with isolated_registry():
        assert (on_tiles(f"GroupedM{width}", 70, 9).work() == with_plugin).all()
        with pytest.raises(cs.InputError, match="Unknown functor"):
            cs.get_functor(f"SnakeM{width}")


def test_a_plugin_that_makes_the_wrong_width_is_blamed():
    def rows(i, rows, cols):
        return divmod(i, cols)

    with isolated_registry():
        cs.register(cs.tile_order(rows, name="Rows1", with_width=lambda _: cs.tile_order(rows)))
        with pytest.raises(cs.PluginError, match="made rows, where rows2"):
            cs.get_functor("Rows2")


def test_a_plugin_keeps_a_name_that_a_later_built_in_took():
    with isolated_registry():
        mine = cs.register(cs.tile_order(lambda i, r, c: divmod(i, c), name="Sm100AlongN1"))
        assert cs.get_functor("Sm100AlongN1") is mine
        assert [f for f in cs.get_swizzling_functors("sm100") if f.name == mine.name] == [mine]


def test_what_4_2_cannot_compile_is_listed_only_on_request():
    def newer(*kernel, **version):
        return [f.name for f in cs.get_swizzling_functors(*kernel, **version) if "NoPad" in f.name]

    assert newer() == newer("gemm") == []
    assert newer(cutlass="4.7") == newer("gemm", cutlass=4.7) != []
    assert len(cs.SwizzlingFunctor) == 9


def test_tile_orders_cross_a_process_pool():
    orders = [cs.get_functor("Adaptive"), cs.tile_order(lambda i, r, c: divmod(i, c), name="Rows")]
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        plans = list(pool.map(cs.schedule, orders, [GEMM, MOE]))
    for order, problem, plan in zip(orders, [GEMM, MOE], plans, strict=True):
        assert (plan.work() == cs.schedule(order, problem).work()).all()
        copy = pickle.loads(pickle.dumps(order))
        assert (copy(7, 5, 30), cs.emit(copy)) == (order(7, 5, 30), cs.emit(order))


@pytest.mark.parametrize(
    ("functor", "problem", "options", "kernel"),
    [
        ("Adaptive", GEMM, {}, "gemm_universal"),
        ("Adaptive", GEMM, {"cluster": (2, 1)}, "gemm_universal"),
        ("Adaptive", GEMM, {"decomposition": "stream_k"}, "sm90"),
        ("Adaptive", GEMM, {"cluster": (2, 1), "two_sm": True}, "sm100"),
        ("Adaptive", MOE, {}, "sm90"),
        ("Adaptive", MOE, {"per_expert": False}, "triton"),
        ("ProblemVisitor", MOE, {}, "gemm_grouped"),
        ("Sm100AlongN3", GEMM, {}, "sm100"),
    ],
)
def test_the_family_that_schedule_settles_on(functor, problem, options, kernel):
    assert cs.schedule(functor, problem, **options).setup.kernel == kernel


def test_in_recommend_a_cluster_alone_means_hopper():
    assert "Sm90AlongN1" in [each.functor for each in cs.recommend(GEMM, cluster=(2, 1))]
    with pytest.raises(cs.InputError, match="no clusters"):
        cs.recommend(GEMM, cluster=(2, 1), kernel="triton")


@pytest.mark.parametrize(
    ("functor", "option"),
    [
        ("Identity8", {"avail_sms": 64}),
        ("Sm90AlongN1", {"avail_sms": 64}),
        ("Sm90AlongN1", {"occupancy": 2}),
        ("Identity8", {"epilogue_fragments": 4}),
        ("StreamK", {"max_active_clusters": 4}),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(functor, option):
    with pytest.raises(cs.InputError, match=f"{next(iter(option))} = .*Leave it out"):
        cs.schedule(functor, GEMM, **option)


@pytest.mark.filterwarnings("error")
def test_an_option_that_one_candidate_reads_does_not_warn():
    assert cs.recommend(GEMM, avail_sms=64)
    assert cs.schedule("Sm90AlongN1", GEMM, occupancy=1)


@pytest.mark.parametrize("function", [cs.schedule, cs.recommend, cs.from_table])
def test_every_option_is_a_typed_keyword(function):
    parameters = inspect.signature(function).parameters
    for name, field in cs.Options.model_fields.items():
        assert parameters[name].default == field.default
    assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())


@pytest.mark.parametrize(("device", "first"), [("A100", "ProblemVisitor"), ("H100", "Sm90AlongN1")])
def test_groups_are_ranked_in_a_family_that_the_card_runs(device, first):
    assert first in [each.functor for each in cs.recommend(MOE, device=device)]
