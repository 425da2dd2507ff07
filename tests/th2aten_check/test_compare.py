"""`ta.compare` with shapes, ranges and many contenders. Never how fast."""

import itertools

import matplotlib.pyplot as plt
import pytest
import torch
import torch.nn.functional as F
from check_ops import row_total, running, wide

import th2aten as ta
from th2aten_check.bench import Recording

SHAPES = [(512, 4), (4, 512), 100]


@pytest.fixture(autouse=True)
def small_ceilings(monkeypatch):
    monkeypatch.setattr("th2aten_check.bench.ceilings.LARGEST", {"cpu": 2**10, "cuda": 2**10})
    yield
    plt.close("all")


def test_shapes_keep_their_order_and_each_counts_its_own_bytes(device, tmp_path):
    ops = {"torch": lambda x: x.sum(-1), "mine": row_total}
    result = ta.compare(ops, sizes=SHAPES, device=device, quick=True)
    rows = [line.split(" | ")[0] for line in result.markdown().splitlines()]
    assert rows[:5] == ["| shape", "| :--", "| 512 × 4", "| 4 × 512", "| 100"]
    mine = result.series["mine"]
    moved = [rate * us * 1e3 for rate, us in zip(mine.gbps, mine.us, strict=True)]
    assert moved == pytest.approx([4 * (2048 + 512), 4 * (2048 + 4), 4 * 101])
    assert [tick.get_text() for tick in result.plot().get_xticklabels()][1] == "4 × 512"

    result.recording.save(tmp_path / "shapes.json")
    stored = Recording.load(tmp_path / "shapes.json").select("compare", "(4, 512)")["mine"]
    assert stored.gbps == pytest.approx(mine.gbps[1:2])


def test_a_tuple_of_numbers_is_lengths_and_a_size_is_a_shape():
    def shapes(sizes):
        return ta.compare({"exp": torch.exp}, sizes=sizes, device="cpu", quick=True).shapes

    assert shapes((8, 4)) == [(4,), (8,)]
    assert shapes(torch.Size([8, 4])) == [(8, 4)]


def test_inputs_of_different_shapes_are_timed_at_each_size_of_their_letters(device, tmp_path):
    ways = {"mm": torch.mm, "sum": lambda a, b: (a[:, :, None] * b).sum(1)}
    sizes = [{"M": 3, "N": 5}, {"N": 7, "M": 2, "K": 1000}, 4]
    options = {"shapes": ["M K", "K N"], "dims": {"K": 64}, "device": device, "quick": True}
    result = ta.compare(ways, sizes=sizes, low=-1, **options)
    labels = ["M = 3, K = 64, N = 5", "M = 2, K = 1,000, N = 7", "M = 4, K = 64, N = 4"]
    assert [line.split(" | ")[0][2:] for line in result.markdown().splitlines()[2:5]] == labels
    assert [tick.get_text() for tick in result.plot().get_xticklabels()] == labels
    assert result.series["sum"].moved[0] == pytest.approx(4 * (3 * 64 + 64 * 5 + 3 * 5))
    result.recording.save(tmp_path / "letters.json")
    assert Recording.load(tmp_path / "letters.json").select("compare", labels[1]).keys() == {*ways}
    with pytest.raises(ValueError, match="'short' disagrees"):
        ta.compare(ways | {"short": lambda a, b: a[:, 1:] @ b[1:]}, sizes=4, **options)


def test_a_function_makes_an_input_that_has_a_meaning(device):
    def by_hand(x, labels):
        return -x.log_softmax(1).gather(1, labels[:, None]).mean()

    result = ta.compare(
        {"torch": F.cross_entropy, "by hand": by_hand},
        shapes=["N C", "N"],
        inputs=[None, lambda N, C: torch.randint(C, (N,))],
        sizes={"N": 10, "C": 3},
        device=device,
    )
    assert result.series["torch"].moved == pytest.approx([4 * 30 + 8 * 10 + 4])


def test_a_fused_op_in_16_bits_agrees_with_the_formula_that_rounds_each_step(device):
    def norm(x, w):
        return x * (x * x).mean(-1, keepdim=True).rsqrt() * w

    options = {"shapes": ["... C", "C"], "sizes": {"...": (8, 9), "C": 768}, "dtype": torch.half}
    assert ta.compare({"formula": norm, "fused": wide(norm)}, device=device, **options).series
    with pytest.raises(ValueError, match="disagrees"):
        ta.compare({"a": norm, "b": lambda x, w: norm(x, w) * 1.01}, device=device, **options)


def test_default_sizes_stop_where_the_work_would_grow_too_long(monkeypatch):
    monkeypatch.setattr("th2aten_check.bench.sizes.MOST_WORK", {"cpu": 2**11})

    def longest(op):
        options = {"shapes": ["1 S D"] * 3, "dims": {"D": 2}, "device": "cpu", "quick": True}
        return ta.compare({"op": op}, **options).shapes[-1]["S"]

    assert (longest(torch.addcmul), longest(F.scaled_dot_product_attention)) == (512, 32)


def test_each_input_has_its_dtype_and_range(device):
    seen = []
    options = {"inputs": [torch.bool, None, "int8"], "low": [None, -9, 3], "high": [None, -8, 4]}
    ta.compare({"spy": lambda *xs: seen.append(xs)}, sizes=999, device=device, **options)
    mask, x, k = seen[0]
    assert (mask.dtype, x.dtype, k.dtype) == (torch.bool, torch.float32, torch.int8)
    assert 0 < mask.sum() < 999
    assert -9 <= x.min() < -8.9 and -8.1 < x.max() <= -8
    assert k.unique().tolist() == [3, 4]


@pytest.mark.parametrize("reduce", [torch.clone, torch.sum, lambda x: float(x.sum())])
def test_results_of_nothing_but_nan_do_not_agree(device, reduce):
    ops = {"acosh": lambda x: reduce(x.acosh()), "log": lambda x: reduce((x - 2).log())}
    with pytest.raises(ValueError, match=r"'acosh' gives only NaN.*low= and high="):
        ta.compare(ops, sizes=64, device=device)
    with pytest.raises(ValueError, match="'log' disagrees"):
        ta.compare(ops, sizes=64, low=3, high=4, device=device)


@pytest.mark.parametrize(
    ("theirs", "ours"), [(lambda x: x.sum(1), row_total), (lambda x: x.cumsum(1), running)]
)
def test_a_sum_in_another_order_agrees_and_a_wrong_one_does_not(device, theirs, ours):
    options = {"sizes": [(8, 20_000)], "low": -1, "high": 1, "device": device, "quick": True}
    assert len(ta.compare({"torch": theirs, "ours": ours}, **options).series) == 2
    with pytest.raises(ValueError, match="disagrees"):
        ta.compare({"torch": theirs, "ours": lambda x: ours(x) - x[0, 0].sign() / 2}, **options)


def test_a_few_draws_that_round_to_1_do_not_hide_the_nan(device):
    ops = {"acosh": torch.acosh, "root": lambda x: (x - 1).sqrt()}
    with pytest.raises(ValueError, match="only NaN"):
        ta.compare(ops, sizes=2**16, dtype=torch.bfloat16, device=device)


def test_an_integer_input_has_the_range_of_integers():
    seen = []
    ta.compare({"spy": seen.append}, inputs=[torch.int64], low=5, sizes=9999, device="cpu")
    assert (seen[0].min(), seen[0].max()) == (5, 99)


def test_a_pointwise_op_gets_no_allowance_for_order(device):
    with pytest.raises(ValueError, match="disagrees"):
        ta.compare({"a": torch.exp, "b": lambda x: x.exp() + 1e-4}, sizes=2**18, device=device)


def test_on_a_cpu_our_kernels_get_an_estimate_at_each_size_asked_for():
    square = ta.ElementwiseKernel("float32 x", "float32 y", "y = x * x", "square")
    ops = {"torch": lambda x: x * x * x * x, "twice": lambda x: square(square(x))}
    result = ta.compare(ops, sizes=[64, 2**18], device="cpu", quick=True)
    guess = ta.estimate(lambda: ops["twice"](torch.rand(2**18)))
    ((small, large),) = result.estimates.values()
    assert large == ((2**18,), pytest.approx(8 * 2**18 / guess.us / 1e3, rel=0.02), guess.limit)
    assert small.shape == (64,) and small.limit.startswith("the launch")
    measured, estimated = result.markdown().split("measured on a CPU")
    assert "H100" not in measured
    assert "| twice | 262,144 | about " in estimated and "no measurement" in estimated
    assert "H100 estimate" in result.plot().get_legend().get_texts()[1].get_text()


def test_a_racy_kernel_is_neither_timed_nor_estimated():
    racy = ta.ElementwiseKernel("float32 x", "raw float32 y", "y[0] += x", "racy")
    with pytest.raises(ta.KernelFault, match="race"):
        ta.compare({"racy": lambda x: racy(x, x.new_zeros(1))}, sizes=64, device="cpu")


def test_many_long_names_stay_readable():
    names = [f"_a $kernel$ with a name that goes on, {'and on, ' * k}v{k}" for k in range(14)]
    result = ta.compare(dict.fromkeys(names, torch.exp), sizes=[8, 64], device="cpu", quick=True)
    rows = [line for line in result.markdown().splitlines() if line.startswith("|")]
    assert {row.count("|") for row in rows} == {4}
    assert sum(row.startswith(r"| \_a") for row in rows) == 3 * len(names)

    ax = result.plot()
    ax.figure.draw_without_rendering()
    legend, page = ax.get_legend(), ax.figure.bbox
    assert all(t.get_text().endswith(f"v{k}") for k, t in enumerate(legend.get_texts()[:14]))
    box = legend.get_window_extent()
    assert ax.bbox.x1 <= box.x0 and box.x1 <= page.x1 and box.y0 >= 0
    assert ax.bbox.width > page.width / 2
    looks = [(line.get_color(), line.get_linestyle()) for line in ax.lines]
    assert all(a != b for a, b in itertools.combinations(looks, 2))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sizes": [(4, 0)]}, ValueError, "sizes must be 1 or more"),
        ({"sizes": [(4, 2.5)]}, TypeError, "lengths or shapes"),
        ({"sizes": {"M": 4}}, TypeError, "unless shapes= names letters"),
        ({"shapes": ["M K"], "sizes": {"M": 4}}, ValueError, "one size for 'K'"),
        ({"shapes": ["M K"], "sizes": [(4, 4)]}, ValueError, "keys are among"),
        ({"shapes": ["M K"], "sizes": 0}, ValueError, "1 or more"),
        ({"low": 2}, ValueError, "compare: low must be below high=1"),
        ({"low": [0, 0], "inputs": 1}, ValueError, "as long as there are inputs"),
        ({"low": 300, "high": 400, "dtype": torch.int8}, ValueError, "no value between"),
    ],
)
def test_a_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        ta.compare({"neg": torch.neg}, **{"sizes": 16, "device": "cpu"} | options)


def test_compare_gives_a_table_for_a_pull_request(device):
    state = torch.get_rng_state()
    result = ta.compare({"torch": torch.exp, "a|b": torch.exp}, sizes=[4096, 100], device=device)
    header, _, first, second, _, note, *_ = result.markdown().splitlines()
    assert header == r"| elements | torch, µs | GB/s | a\|b, µs | GB/s | speed-up |"
    assert first.startswith("| 100 |")
    old, new = (series.us[1] for series in result.series.values())
    assert second.endswith(f"| {old / new:.2f}× |")
    assert result.recording.hardware in note
    assert ("a CPU" in note) == (device == "cpu")
    assert result.series["torch"].bytes_per_element == 8
    assert len(result.plot().lines) == 3
    assert torch.equal(torch.get_rng_state(), state)


def test_compare_counts_inputs_and_restores_them(device):
    adders = {"new": lambda x, y: x + y, "in place": lambda x, y: x.add_(y)}
    assert ta.compare(adders, sizes=[64], device=device).series["new"].bytes_per_element == 12
    same = ta.compare(
        {"torch": torch.equal, "ours": lambda a, b: bool((a == b).all())}, sizes=[64], device=device
    )
    assert same.series["ours"].ceiling == "read"


def test_compare_times_callables_that_take_nothing(device):
    x = torch.rand(100, device=device)
    result = ta.compare({"before": lambda: 1 - x, "after": lambda: torch.rsub(x, 1)}, device=device)
    assert result.markdown().startswith("| call | µs | speed-up |")
    assert len(result.plot().patches) == 2


@pytest.mark.parametrize(
    ("callables", "options", "error", "message"),
    [
        ({"a": torch.exp, "b": torch.log}, {}, ValueError, "'b' disagrees with 'a'"),
        ([torch.exp], {}, TypeError, "names and callables"),
        ({}, {}, ValueError, "nothing to compare"),
        ({"a": lambda *xs: xs[0]}, {}, TypeError, "inputs=1"),
        ({"a": torch.exp}, {"sizes": [0]}, ValueError, "sizes"),
        ({"a": torch.exp}, {"clock": "sun"}, ValueError, "clock"),
    ],
)
def test_compare_refuses(callables, options, error, message):
    with pytest.raises(error, match=message):
        ta.compare(callables, **{"sizes": [16], "device": "cpu", **options})
