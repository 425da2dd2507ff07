"""Recordings as they travel: saved, mailed, opened in editors, cut short, written by others."""

import json
import os

import pytest

from th2aten_check.bench import Recording, Series, tables
from th2aten_check.bench.recording import FORMAT


@pytest.fixture
def recording():
    times = [1.0, 4.0], [0.9, 3.5], [1.5, 4.5]
    series = [
        Series("ceiling", "copy", "float32", "torch", "device", 8, "", [1000, 5000], *times),
        Series("exp", "contiguous", "float32", "tuned", "device", 8, "copy", [1000, 4000], *times),
    ]
    return Recording("cuda", "Carte d'essai №1 显卡", "2025-01-02", {"torch": "2.11"}, series)


@pytest.fixture
def path(recording, tmp_path):
    recording.save(tmp_path / "my card.json")
    return tmp_path / "my card.json"


def refusal(path):
    with pytest.raises(ValueError, match=r"my card\.json") as error:
        Recording.load(path)
    return str(error.value)


def test_a_saved_recording_comes_back_the_same(recording, path):
    loaded = Recording.load(str(path))
    assert loaded == recording
    assert loaded.select("exp")["tuned"].gbps == [8, 8]
    assert (loaded.ceiling("copy"), loaded.ceiling("read")) == (10, None)
    assert loaded.label == "recorded on Carte d'essai №1 显卡, 2025-01-02"
    assert os.listdir(path.parent) == [path.name]


def test_a_live_recording_is_not_live_once_saved(path):
    live = Recording.start("cpu")
    live.save(path)
    assert live.label.startswith("measured on a CPU")
    assert Recording.load(path).label.startswith("recorded on a CPU")


def test_a_file_cannot_claim_to_be_live_or_pass_a_cpu_off_as_a_gpu(path):
    claims = {"live": True, "device": "cpu", "hardware": "NVIDIA H100"}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | claims), encoding="utf-8")
    assert Recording.load(path).label.startswith("recorded on a CPU (")


def test_a_failed_save_leaves_the_old_file(recording, path, monkeypatch):
    before = path.read_bytes()

    def full(*paths):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "replace", full)
    recording.hardware = "another"
    with pytest.raises(OSError, match="No space"):
        recording.save(path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editor_may_save_it_again(recording, path, encoding):
    data = json.loads(path.read_bytes()) | {"note": "a field that this version does not know"}
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert Recording.load(path) == recording


def test_a_file_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes().rstrip()
    for length in range(len(whole)):
        with pytest.raises(ValueError, match=r"cut\.json .*bad JSON"):
            Recording.parse(whole[:length], "cut.json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html><title>Sign in</title>", "bad JSON"),
        (b"op,GB/s\nexp,3000\n", "bad JSON"),
        (b"\x89PNG\r\n\x1a\n", "decode"),
        pytest.param(b"[" * 100_000, "bad JSON", id="nested"),
        (b"[1, 2]", "no format number"),
        (b'{"cells": [], "nbformat": 4}', "no format number"),
        (b'{"format": "1"}', "no format number"),
        (b'{"format": true}', "no format number"),
        (b'{"format": %d, "all": "changed"}' % (FORMAT + 1), f"format {FORMAT + 1}, newer"),
    ],
)
def test_another_kind_of_file_is_refused(path, content, cause):
    path.write_bytes(content)
    assert cause in refusal(path)


def test_a_missing_file_or_a_folder_is_refused(path):
    path.unlink()
    assert "cannot be read" in refusal(path)
    path.mkdir()
    assert "cannot be read" in refusal(path)


def test_every_field_is_needed_and_has_its_type(path):
    whole = path.read_bytes()
    for part in (lambda data: data), (lambda data: data["series"][1]):
        for name in part(json.loads(whole)):
            data = json.loads(whole)
            for damage in {name: None}, {name: [None]}, {}:
                del part(data)[name]
                part(data).update(damage)
                path.write_text(json.dumps(data), encoding="utf-8")
                assert name in refusal(path).partition(".json")[2]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        *(
            ("us", [1.0, bad], "series[1].us[1]")
            for bad in (0, -1.0, float("nan"), float("inf"), "4.0", True, None, 10**400)
        ),
        ("sizes", [1000, 4000.5], "series[1].sizes[1]"),
        ("sizes", [4000, 1000], "series[1].sizes must rise"),
        ("us", [1.0, 1e-320], "series[1].us[1]"),
        ("bytes_per_element", 0, "series[1].bytes_per_element"),
        ("us", [1.0], "series[1] needs one of each time for every size"),
        ("sizes", [], "series[1] needs one of each time for every size"),
    ],
)
def test_a_bad_figure_is_refused_with_its_place(path, field, value, cause):
    data = json.loads(path.read_bytes())
    data["series"][1][field] = value
    path.write_text(json.dumps(data), encoding="utf-8")
    assert cause in refusal(path)


def test_a_repeated_series_is_refused(recording, path):
    recording.series.append(recording.series[1])
    recording.save(path)
    assert "series[1] is repeated" in refusal(path)


def test_an_unknown_device_is_refused(recording, path):
    recording.device = "mps"
    recording.save(path)
    assert "'mps', not cpu or cuda" in refusal(path)


@pytest.mark.parametrize(
    "text", ["<img src=x>", "**a** _b_ `c` ~~d~~", "a | b", "[a](b) ![c](d)", "&amp; \\* $x$"]
)
def test_text_stays_text_in_a_markdown_table(text):
    from bs4 import BeautifulSoup

    render = pytest.importorskip("nbconvert.filters.markdown").markdown2html_mistune
    (cell,) = BeautifulSoup(render(tables.markdown(["card"], [[text]])), "html.parser")("td")
    assert (cell.text, cell.find(True)) == (text, None)


def test_format_1_loads(tmp_path):
    (tmp_path / "old.json").write_text(
        '{"format": 1, "device": "cuda", "hardware": "A card", "date": "2025-01-02", "versions": '
        '{"th2aten": "0.1.0"}, "series": [{"op":"exp","case":"contiguous","dtype":"float32",'
        '"contender":"tuned","clock":"device","bytes_per_element":8,"ceiling":"copy",'
        '"sizes":[1000],"us":[2.0],"low":[1.5],"high":[2.5]}]}',
        encoding="utf-8",
    )
    assert Recording.load(tmp_path / "old.json").select("exp")["tuned"].gbps == [4]
