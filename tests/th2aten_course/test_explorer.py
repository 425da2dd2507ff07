"""The explorer: its controls, the kernels that it names, and the recordings that it is given."""

import datetime
import itertools
import json
import re

import nbformat
import papermill
import pytest
import torch
from nbformat.v4 import new_code_cell, new_notebook

import th2aten as ta
from every_loop import launches_go_to
from th2aten import course
from th2aten.rungs.names import RUNGS
from th2aten_check.bench import Recording, Series
from th2aten_course import explorer as module
from th2aten_course import explorer_views as views
from th2aten_course.bench.sweep import find
from th2aten_course.cli.kernelspec import own_kernel
from th2aten_course.explorer import SIZES, SWEPT, Explorer
from th2aten_course.explorer_kernels import Choice, launched
from th2aten_course.explorer_views import _png as render
from th2aten_cuda.gpu import nvrtc

CASES = [(case.op, case.name, dtype) for case in SWEPT for dtype in case.dtypes]
needs_nvrtc = pytest.mark.skipif(not nvrtc.available(), reason="NVRTC is not installed")


def made_up(hardware="Test card", device="cuda", gbps=100, contenders=(*RUNGS, "torch")):
    """exp at 2¹⁰ and 2²⁸ elements: torch and the ceiling reach `gbps`, and the rungs half of it."""

    def series(op, case, contender):
        us = [n * 8 / gbps / 1e3 * (1 + (contender != "torch")) for n in (2**10, 2**28)]
        about = op, case, "float32", contender, "device", 8, "copy"
        return Series(*about, [2**10, 2**28], us, us, us)

    every = [series("exp", "contiguous", contender) for contender in contenders]
    return Recording(
        device, hardware, "2025-01-02", {}, [series("ceiling", "copy", "torch"), *every]
    )


def saved(path, *arguments, **options):
    path.parent.mkdir(exist_ok=True)
    made_up(*arguments, **options).save(path)
    return path


def upload(explorer, *paths):
    now = datetime.datetime.now(datetime.UTC)
    about = {"type": "application/json", "size": 0, "last_modified": now}
    explorer.upload.value = [
        {"name": path.name, "content": memoryview(path.read_bytes()), **about} for path in paths
    ]


def explorer_on(device):
    lesson = course.Lesson("trial", device, quick=True)
    lesson.recorded = made_up("First card")
    explorer = Explorer(lesson)
    explorer.recordings.pop("h200.json", None)
    explorer.choose()
    return explorer


@pytest.fixture
def explorer():
    return explorer_on("cpu")


@pytest.fixture(autouse=True)
def figures(monkeypatch):
    """Every figure that gets made. Rendering takes most of the time, so a test asks for it."""
    made = []
    monkeypatch.setattr(views, "_png", lambda figure: made.append(figure) or b"picture")
    return made


def test_an_h200_recording_beside_the_h100_s_is_offered(monkeypatch, tmp_path):
    saved(tmp_path / "h200.json", "Second card")
    monkeypatch.setattr(module, "H100", tmp_path / "h100.json")
    explorer = Explorer(course.Lesson("trial", "cpu", quick=True))
    assert explorer.recordings["h200.json"].hardware == "Second card"


# The kernels


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        (Choice(), ["map_contiguous<4, Exp<float>, float, float>"]),  # 16 bytes, not the CPU's 256
        (Choice(dtype="float16"), ["map_contiguous<8, Exp<float16>"]),
        (Choice(layout="offset", rung="aten"), ["aten_vectorized<1,"]),
        (Choice(layout="transposed"), ["map_tiled<"]),
        (Choice("rsub_", rung="before"), ["aten_vectorized<4, RsubFromNumber", "map_contiguous<"]),
        (Choice("equal", rung="aten", size=2**10), ["aten_vectorized", "reduce_min"]),
        (Choice("equal", rung="aten"), ["aten_vectorized", "reduce_min", "reduce_min"]),
        (Choice("equal"), ["all_contiguous<4,"]),
        (Choice("bernoulli_", "array p", rung="cupy"), ["all_contiguous<4,", "bernoulli_cupy"]),
    ],
)
def test_it_names_the_kernels_that_a_gpu_launches(choice, names):
    kernels = launched(choice)
    assert [k.name[: len(name)] for k, name in zip(kernels, names, strict=True)] == names


@pytest.mark.parametrize("case", [c for c in CASES if c[2] == "float32"], ids="-".join)
def test_the_op_itself_launches_the_same_kernels(case):
    expected = [k.name for rung in RUNGS for k in launched(Choice(*case, rung, 2**16))]
    seen, work = [], find(*case)[0].build(2**16, torch.float32, "cpu")
    with launches_go_to(lambda launch, given: seen.append(launch.title)):
        for rung in RUNGS:
            work.ours(kernel=rung)
    assert seen == expected


def test_every_choice_has_the_source_of_its_loop_and_of_its_arithmetic():
    for case, rung, size in itertools.product(CASES, RUNGS, (SIZES[0], SIZES[-1])):
        kernels = launched(Choice(*case, rung, size))
        assert kernels
        for kernel in kernels:
            text = "\n".join(kernel.sources().values())
            if kernel.strings:
                assert (
                    re.search(r"(\w+_op|geometric_at|Bernoulli|Geometric)\b", kernel.strings)[0]
                    in text
                )
                continue
            assert f"__global__ void {kernel.name.partition('<')[0]}(" in text
            assert text.count("__global__") == 1
            for functor in re.findall(r"\b[A-Z]\w+", kernel.name):
                assert f"struct {functor} " in text


def test_the_traffic_tab_has_the_counters_and_a_picture(explorer):
    state = torch.get_rng_state()
    explorer.choose(op="exp", layout="transposed", rung="aten", size=2**10)
    explorer.tabs[1].selected_index = 2
    shown = explorer.panes["traffic"].value
    assert "use 4 of every 32 bytes" in shown and "Estimate" in shown and "<img" in shown
    assert torch.equal(torch.get_rng_state(), state)


def test_the_views_speak_of_the_chosen_card(explorer):
    explorer.recordings["h200.json"] = made_up("NVIDIA H200")
    explorer.choose(recording="h200.json", size=2**10)
    for name in ("source", "traffic", *(["ptx"] if nvrtc.available() else [])):
        assert set(re.findall(r"an (H\d00)", explorer.view(name).html)) == {"H200"}


def test_the_traffic_of_an_early_exit_is_a_share_of_a_large_array():
    large, small = (
        views.traffic(Choice("equal", "first differs", size=size), "H100").html
        for size in (2**28, 2**20)
    )
    assert f"{132 * 2048 * 8 / 2**28:.1%} of each array" in large  # 8 floats to a thread
    assert "Estimate" not in large and "%" not in small.partition("<table")[0]


def test_describing_leaves_the_real_ops_and_the_random_state_alone(device):
    state = torch.get_rng_state()
    for op, rung in itertools.product(("exp", "geometric_"), ("cupy", "tuned")):
        launched.__wrapped__(Choice(op, rung=rung, size=2**10))
    assert torch.equal(torch.get_rng_state(), state)
    x = torch.rand(2**10, device=device)
    for rung in "cupy", "tuned":
        torch.testing.assert_close(ta.exp(x, kernel=rung), x.exp())


@needs_nvrtc
@pytest.mark.parametrize("case", [c for c in CASES if c[2] == "float32"], ids="-".join)
def test_the_ptx_of_a_cupy_rung_says_what_it_is(case):
    shown = views.ptx(Choice(*case, "cupy"), "H100").html
    assert "not of what CuPy builds" in shown and "st.global" in shown


@needs_nvrtc
def test_the_ptx_follows_the_choice(explorer):
    explorer.tabs[1].selected_index = 1
    pane = explorer.panes["ptx"]
    assert "st.global.v" in pane.value and ".shared" not in pane.value and "CuPy" not in pane.value
    explorer.controls["layout"].value = "transposed"
    assert ".shared" in pane.value


def test_without_nvrtc_there_is_source_and_a_statement(explorer, monkeypatch):
    monkeypatch.setattr(nvrtc, "available", lambda: False)
    assert views.NO_NVRTC in explorer.view("ptx").html
    assert "map_contiguous" in explorer.view("source").html


# The controls


def test_the_controls_offer_the_cases_of_the_benchmark_and_no_others(explorer, monkeypatch):
    monkeypatch.setattr(explorer, "view", lambda name: views.View(""))
    offered = []
    op, layout, dtype = (explorer.controls[name] for name in ("op", "layout", "dtype"))

    def each_value(control):
        for index in range(len(control.options)):
            control.index = index
            yield

    for _ in each_value(op):
        for _ in each_value(layout):
            offered += [explorer.choice.case for _ in each_value(dtype)]
    assert offered == CASES


def test_a_control_keeps_its_value_where_it_can(explorer):
    explorer.choose(layout="stepped", dtype="float16", rung="aten", size=2**12)
    explorer.controls["op"].value = "rsub_"
    assert explorer.choice == Choice("rsub_", "stepped", "float16", "aten", 2**12)
    explorer.choose(op="bernoulli_", dtype="bool")
    explorer.controls["op"].value = "equal"
    assert explorer.choice == Choice("equal", "contiguous", "float32", "aten", 2**12)
    assert [explorer.controls[name].value for name in Choice._fields] == list(explorer.choice)


@pytest.mark.parametrize(
    "bad", [{"op": "log"}, {"layout": "array p"}, {"dtype": "bool"}, {"size": 1000}, {"rang": 1}]
)
def test_a_choice_that_does_not_exist_is_refused(explorer, bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        explorer.choose(rung="aten", **bad)
    assert explorer.choice == Choice()


def test_the_figure_marks_the_choice_and_names_its_source(explorer, figures):
    explorer.controls["size"].value = 2**10
    (ax,) = figures[-1].axes
    assert ax.get_title("left") == "exp: tuned reaches 50.0 GB/s at 2¹⁰ elements"
    ring, band = ax.lines[-2:]
    assert ring.get_xydata().tolist() == [[2**10, pytest.approx(50)]]
    assert band.get_xdata()[0] == 2**10
    assert "recorded on First card" in ax.texts[0].get_text()
    assert re.search(r"<b>tuned</b>.*?>50\.0<.*?>50%<.*?>0\.50×<", explorer.panes["ladder"].value)


def test_what_a_recording_lacks_is_said_and_not_made_up(explorer, figures):
    explorer.choose(size=2**12)
    assert "not measured at 2¹²" in figures[-1].axes[0].get_title("left")
    explorer.choose(op="equal")
    assert "has no equal" in explorer.panes["ladder"].value
    assert "<img" not in explorer.panes["ladder"].value
    assert "No recording has equal" in explorer.view("cards").html


def test_the_ladder_moves_to_a_recording_that_has_the_case(explorer):
    other = explorer.recordings["other"] = made_up("Other card")
    other.series[-2].op = "equal"
    explorer.controls["op"].value = "equal"
    assert (
        explorer.controls["recording"].value == "other" and "<img" in explorer.panes["ladder"].value
    )
    with pytest.raises(ValueError, match="recording must be one of"):
        explorer.choose(recording="lost.json")


# Measuring


def test_the_button_measures_and_the_controls_do_not(device, monkeypatch):
    monkeypatch.setattr("th2aten_check.bench.ceilings.LARGEST", {"cpu": 2**12, "cuda": 2**12})
    explorer = explorer_on(device)
    explorer.choose(size=2**12)
    assert len(explorer.recordings) == 1
    explorer.button.click()
    explorer.button.click()
    name = "this GPU" if device == "cuda" else "this CPU"
    recording = explorer.recordings[name]
    assert recording.device == device and not explorer.message.value
    assert sorted(s.contender for s in recording.series if s.contender in RUNGS) == sorted(RUNGS)
    assert explorer.controls["recording"].value == name
    assert "not measured" not in explorer.panes["ladder"].value
    assert ("measured on a CPU" in explorer.view("cards").html) == (device == "cpu")

    explorer.choose(size=2**28)
    explorer.button.click()
    assert explorer.controls["size"].value == 2**12 and "now 2¹²" in explorer.message.value
    explorer.choose(recording="h100.json")
    assert not explorer.message.value


@pytest.mark.parametrize("error", [RuntimeError("out of <memory>"), KeyboardInterrupt()])
def test_a_measurement_that_stops_loses_nothing(explorer, monkeypatch, error):
    def sweep(jobs, device, quick, into):
        into.series += made_up().series
        raise error

    monkeypatch.setattr(module, "sweep", sweep)
    explorer.recordings["this CPU"] = made_up(device="cpu")
    with pytest.raises(type(error)):
        explorer.measure()
    assert explorer.recordings["this CPU"] == made_up(device="cpu")
    assert not explorer.message.value
    if isinstance(error, Exception):
        explorer.button.click()
        assert "RuntimeError: out of &lt;memory&gt;" in explorer.message.value


def test_an_error_behind_a_control_is_shown_and_raised(explorer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(views, "source", lambda choice, card: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            explorer.controls["rung"].value = "aten"
    assert "ZeroDivisionError" in explorer.message.value
    assert not explorer.panes["source"].value  # not the source of the earlier choice
    explorer.controls["rung"].value = "before"
    assert "thc_apply" in explorer.panes["source"].value and not explorer.message.value


@pytest.mark.slow
def test_an_error_in_a_callback_fails_papermill(tmp_path):
    start = (
        "from th2aten.course import Explorer, Lesson\n"
        "e = Explorer(Lesson('trial', 'cpu'))\n"
        "e.measure = lambda *_: 1 / 0"
    )
    source = new_notebook(cells=[new_code_cell(start), new_code_cell("e.button.click()")])
    source.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    nbformat.write(source, tmp_path / "in.ipynb")
    with own_kernel(), pytest.raises(papermill.PapermillExecutionError, match="ZeroDivisionError"):
        papermill.execute_notebook(tmp_path / "in.ipynb", None, progress_bar=False)


# Recordings


def test_a_class_lays_its_recordings_over_each_other(explorer, figures, tmp_path):
    saved(tmp_path / "class" / "mine.json", "Second card", gbps=400)
    saved(tmp_path / "class" / "partial.json", "Third card", contenders=["aten"])
    explorer.add(tmp_path / "class")
    upload(explorer, saved(tmp_path / "mine.json", "Fourth card", gbps=20))
    explorer.add(str(tmp_path / "mine.json"))  # a second time
    assert len(explorer.recordings) == 4 and explorer.tabs[0].selected_index == 1
    (ax,) = figures[-1].axes
    curves = {line.get_label(): line.get_ydata()[-1] for line in ax.get_legend_handles_labels()[0]}
    assert [re.search(r"\w+ card", label)[0] for label in curves] == [
        "First card",
        "Second card",
        "Fourth card",
    ]
    assert list(curves.values()) == pytest.approx([50, 200, 10])
    assert "10.0 to 200 GB/s" in ax.get_title("left")
    assert re.search(r"Third card.*?not measured", explorer.panes["cards"].value)


def test_an_upload_says_what_became_of_each_file(explorer, tmp_path):
    def said():
        return re.sub("<.*?>", "", explorer.message.value)

    mine = saved(tmp_path / "mine.json", "Second card")
    upload(explorer, mine)
    assert said().startswith("Added mine.json: recorded on Second card")
    upload(explorer, mine)
    assert said() == "mine.json was here already."
    upload(explorer, mine.rename(tmp_path / "renamed.json"))
    assert said() == "renamed.json was here already, as mine.json."


@pytest.mark.parametrize("add", [Explorer.add, upload])
def test_bad_files_are_named_and_nothing_is_lost(explorer, add, tmp_path):
    add(explorer, saved(tmp_path / "earlier.json", "Earlier card"))
    cut, newer = tmp_path / "cut.json", tmp_path / "newer.json"
    cut.write_bytes((tmp_path / "earlier.json").read_bytes()[:200])
    newer.write_text(json.dumps({"format": 99}), encoding="utf-8")
    causes = r"(?s)cut\.json.*bad JSON.*newer\.json.*format 99, newer"
    with pytest.raises(ValueError, match=causes):
        add(explorer, cut, saved(tmp_path / "good.json", "Good card"), newer)
    assert list(explorer.recordings)[1:] == ["earlier.json", "good.json"]
    assert "Earlier card" in explorer.panes["cards"].value
    assert add is Explorer.add or re.search(causes, explorer.message.value)


def test_a_path_with_no_recording_is_an_error(explorer, tmp_path):
    for path in tmp_path, tmp_path / "typo.json":
        with pytest.raises(ValueError, match=path.name):
            explorer.add(path)


def test_a_cpu_is_never_shown_as_a_gpu(explorer, figures, tmp_path):
    explorer.add(saved(tmp_path / f"{'h100' * 30}.json", "NVIDIA H100" * 30, "cpu"))
    assert "on a CPU" in figures[-1].legends[0].get_texts()[1].get_text()
    panels = [
        (ax.get_title("left")[:3], len(ax.get_legend_handles_labels()[0]))
        for ax in figures[-1].axes
    ]
    assert panels == [("GPU", 1), ("CPU", 1)]
    assert "on a CPU" in explorer.panes["cards"].value
    explorer.controls["recording"].index = 1
    explorer.view("ladder")
    assert "on a CPU" in figures[-1].axes[0].texts[0].get_text()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    ["<b id=x>bold</b> &amp;", r"$\nonsense{$ \$", "显卡\n\0\ud800", "long " * 2000],
    ids=["HTML", "mathematics", "characters", "length"],
)
def test_text_from_a_recording_stays_text(explorer, figures, text, tmp_path):
    explorer.add(saved(tmp_path / "_a&b $x$.json", text))
    explorer.controls["recording"].index = 1
    assert len(figures[-1].legends[0].get_texts()) == 2
    assert render(figures[-1]).startswith(b"\x89PNG")
    explorer.view("ladder")
    assert render(figures[-1]).startswith(b"\x89PNG")
    table = explorer.view("cards").html
    explorer.choose(op="equal")
    for shown in table, explorer.view("ladder").html:
        assert "<b id" not in shown and shown.encode()
        assert "$" not in re.sub("<code>.*?</code>", "", shown)
    assert ("&lt;b id=x&gt;bold&lt;/b&gt; &amp;amp;" in table) == ("<b" in text)
