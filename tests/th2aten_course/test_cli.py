"""The command line, on a small course that the tests write."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import nbformat
import pytest
import torch
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from typer.testing import CliRunner

import th2aten as ta
from th2aten_check.bench import Recording
from th2aten_course import exercises, files
from th2aten_course.cli import (
    app,
    bench,
    copies,
    doctor,
    execute,
    lab,
    lessons,
    notebook,
    options,
    pages,
    parameters,
    refresh,
    results,
    run,
)
from th2aten_course.cli.book import keep_solutions
from th2aten_course.cli.errors import UserError
from th2aten_course.lesson import H100
from th2aten_cuda.gpu import machine

PARAMETERS = 'device = "auto"  # or device = "cpu"\nquick = False\nexercises = "learn"'


def th2aten(*arguments):
    result = CliRunner().invoke(app, [str(word) for word in arguments], catch_exceptions=False)
    return result.exit_code, result.output


def write(path, *sources, parameters=None):
    cells = [new_markdown_cell(s) if s.startswith("# ") else new_code_cell(s) for s in sources]
    if parameters:
        cells.insert(1, new_code_cell(parameters, metadata={"tags": ["parameters"]}))
    kernel = {"name": "someones-own", "display_name": "Mine", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def edit(path, source="answer = 42"):
    changed = nbformat.read(path, 4)
    changed.cells.append(new_code_cell(source))
    nbformat.write(changed, path)
    return path.read_bytes()


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


@pytest.fixture(autouse=True)
def course(tmp_path, monkeypatch):
    """A checkout with three lessons, and an empty current folder."""
    folder = tmp_path / "checkout" / "notebooks"
    folder.mkdir(parents=True)
    (folder.parent / "pyproject.toml").touch()
    link = "[on](04_exp.ipynb#top), [off](09_gone.ipynb), [out](https://example.org/a.ipynb)"
    write(folder / "00_tour.ipynb", f"# A <b> & {{c}}\n{link}", "1 + 1", parameters=PARAMETERS)
    write(folder / "01_first_kernel.ipynb", "# First", "2 + 2")
    write(folder / "04_exp.ipynb", "# `exp`", "3 + 3")
    monkeypatch.setattr(files, "NOTEBOOKS", folder)
    monkeypatch.setattr(files, "RECORDED", folder / "recorded")
    monkeypatch.setenv("PYTHONPATH", str(Path(ta.__file__).parents[1]), prepend=os.pathsep)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return folder


@pytest.fixture
def other_python3(tmp_path, monkeypatch):
    """A `python3` kernel that Jupyter prefers to this interpreter's, and that cannot start."""
    folder = tmp_path / "jupyter" / "kernels" / "python3"
    folder.mkdir(parents=True)
    spec = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
    (folder / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))


@pytest.fixture
def no_kernel(monkeypatch):
    """For tests of what `run` writes where: every cell passes at once, unless it says `raise`."""

    def pretend(source, parameters, **settings):
        for cell in source.cells:
            if cell.cell_type == "code":
                cell.execution_count = 1
                if "raise" in cell.source:
                    cell.outputs = [new_output("error", ename="E", evalue="", traceback=["E"])]
        return source

    monkeypatch.setattr(run, "execute", pretend)
    monkeypatch.setattr(run, "choose_device_in_subprocess", lambda name: "cpu")


@pytest.fixture
def served(monkeypatch):
    """What JupyterLab would have been started with."""
    calls = []
    monkeypatch.setattr(lab, "_serve", lambda words: calls.append((words, dict(os.environ))))
    monkeypatch.setattr(lab, "choose_device_in_subprocess", lambda name: "cpu")
    return calls


# Arguments


@pytest.mark.parametrize(
    "command", ["lab", "run", "mark", "progress", "upgrade", "bench", "doctor"]
)
def test_help(command):
    status, said = th2aten(command, "--help")
    assert status == 0
    assert "Usage" in said


@pytest.mark.parametrize("typed", ["04_exp", "exp", "4", "04", "EXP", "exp_", "04_exp.ipynb"])
def test_lessons_by_name(course, typed):
    Path("exp").mkdir()
    assert lessons.find([typed]) == [course / "04_exp.ipynb"]


def test_lessons_by_path_by_folder_and_once_each(course):
    mine = write(Path("04_exp.ipynb"), "1")
    assert lessons.find(["04_exp.ipynb"]) == lessons.find(["."]) == [mine]
    found = lessons.find(["first-kernel", "0", "1", str(course / "00_tour.ipynb")])
    assert [path.stem for path in found] == ["01_first_kernel", "00_tour"]
    with pytest.raises(UserError, match="the same file"):
        lessons.find(["exp", "04_exp.ipynb"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run", "--out results"),
        ("run epx --out o", "The lessons are 00_tour, 01_first_kernel, 04_exp"),
        ("run elsewhere/04_exp.ipynb --out o", "is not a lesson"),
        ("run cut.ipynb --out o", "cut.ipynb is not a notebook"),
        ("run list.ipynb --out o", "list.ipynb is not a notebook"),
        ("run --device cpu --out cut.ipynb", "is a file"),
        ("run --device cpu --out cut.ipynb/o", "cut.ipynb"),
        ("run --device tpu --out o", "'tpu'"),
        ("run --exercises all --out o", "solutions"),
        ("run mine.ipynb --out o --device cpu --quick", "--quick cannot take effect"),
        ("run mine.ipynb --out o --device cpu --exercises strict", "cannot take effect"),
        ("run --refresh --quick", "full GPU runs"),
        ("run --refresh --device cpu", "full GPU runs"),
        ("run mine.ipynb --refresh", "own lessons"),
        ("lab --device cpu cut.ipynb", "is a file"),
    ],
)
def test_a_mistake_gets_a_sentence(arguments, words):
    Path("cut.ipynb").write_text('{"cells": [', encoding="utf-8")
    Path("list.ipynb").write_text("[]", encoding="utf-8")
    write(Path("mine.ipynb"), "1")
    status, said = th2aten(*arguments.split())
    assert status == 2
    assert words in said
    assert not Path("o").exists()


@pytest.mark.parametrize("arguments", ["run --out o --device GPU", "run --refresh", "lab o"])
def test_an_unusable_gpu_stops_the_command(monkeypatch, arguments):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(machine, "_ask_driver", lambda: ("Tesla T4", "470.1"))
    status, said = th2aten(*arguments.split())
    assert status == 2
    assert "Tesla T4" in said and "Fix: " in said
    assert not Path("o").exists()


@pytest.mark.slow
def test_the_fix_comes_back_from_the_process_that_tries_the_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(machine.UnusableGPU, match="Fix: unset"):
        options.choose_device_in_subprocess("cuda")


# run


def test_run_passes_parameters_and_writes_cleanly(course, device, other_python3, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    write(
        course / "04_exp.ipynb",
        "# exp",
        "import sys\nprint('\\r50%\\r', end='', file=sys.stderr)\nprint(sys.executable, flush=True)"
        "\nprint(device, quick, 'exercises' in dir())",
        "import ipywidgets as w\nbox = w.Output()\nwith box: print('inside')\nw.VBox([box])",
        "open('litter', 'w').close()",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.title('It rises');",
        parameters='here = !cd\ndevice = "auto"  # or device = "cpu"\nquick: bool = False',
    )
    before = (course / "04_exp.ipynb").read_bytes()
    typed = device.upper()
    status, said = th2aten("run", "4", "--out", "{o}", "--device", typed, "--quick")
    assert status == 0, said
    assert "1 of 1 passed" in said

    result = Path("{o}", "04_exp.ipynb")
    printed, note, inside, *_, figure = outputs(result)
    assert "image/png" in figure.data and figure.metadata["image/png"].alt == "It rises"
    assert printed.text == f"{sys.executable}\n{device} True False\n"
    assert list(note.data) == ["text/plain"]
    assert inside.text == "inside\n"
    executed = nbformat.read(result, 4)
    nbformat.validate(executed)
    assert executed.metadata.kernelspec.name == "python3"
    assert set(executed.metadata) == {"kernelspec", "language_info", "th2aten"}
    assert all(set(cell.metadata) <= {"tags"} for cell in executed.cells)
    assert (course / "04_exp.ipynb").read_bytes() == before
    assert not list(course.parents[1].rglob("litter"))


def test_run_goes_on_after_failures_and_sums_them_up():
    Path("mine").mkdir()
    Path("mine", "neighbour.txt").touch()
    cases = {
        "a_check": ("assert 1 > 2, 'off by one'", "AssertionError: off by one"),
        "b_exit": ("import sys; sys.exit(0)", "SystemExit: 0"),
        "c_crash": ("import os; os._exit(0)", "Python stopped"),
        "d_widget": ("import ipywidgets as w\nw.interact(lambda n=0: 1 / n);", "ZeroDivisionError"),
    }
    for name, (code, _) in cases.items():
        write(Path("mine", f"{name}.ipynb"), "print('early')", code, "late = 1")
    check = "open('neighbour.txt').close()\nassert (quick, exercises) == (False, 'strict')"
    write(Path("mine", "e_good.ipynb"), "# Good", check, parameters=PARAMETERS)

    status, said = th2aten("run", "mine", "--out", "o", "--device=cpu", "--exercises=Strict")
    assert status == 1
    assert "passed  e_good" in said and "1 of 5 passed" in said
    for name, (code, error) in cases.items():
        report = said.partition(f"{name}: code cell 2 of 3:")[2].partition("\n\n")[0]
        assert code.splitlines()[0] in report and error in report
        kept = outputs(Path("o", f"{name}.ipynb"))
        assert kept[0].text == "early\n"
        assert any(output.output_type == "error" for output in kept)
        assert "papermill" not in nbformat.read(Path("o", f"{name}.ipynb"), 4).metadata


def test_run_skips_hidden_files_and_goes_on_after_an_unreadable_one(no_kernel):
    Path("mine").mkdir()
    for name in "._b_good.ipynb", "a_cut.ipynb":
        Path("mine", name).write_bytes(b"\0\5\26\7")
    write(Path("mine/b_good.ipynb"), "1", parameters=PARAMETERS)
    write(Path("mine/c_untagged.ipynb"), PARAMETERS)
    status, said = th2aten("run", "mine", "--out", "o", "--exercises", "strict")
    assert status == 1
    assert "1 of 3 passed" in said and "passed  b_good" in said and "._" not in said
    assert "FAILED  a_cut" in said and "a_cut.ipynb is not a notebook" in said
    assert "c_untagged: --exercises strict cannot take effect" in said


@pytest.mark.parametrize(
    ("printed", "words"),
    [
        ("{0}: passed all\n{1}: passed all", None),
        ("{0}: passed all", "No cell checked async_timer"),
        ("{0}: passed all\nmy_own_{1}: passed all", "No cell checked async_timer"),
        ("", "No cell checked count_bytes, async_timer"),
        ("{0}: passed all\n{1}: not attempted", "took no effect"),
        ("{0}: passed all\n{1}: the solution passed all", "took no effect"),
    ],
)
def test_strict_wants_every_check_of_the_lesson_passed(printed, words):
    said = new_output("stream", text=printed.format("count_bytes", "async_timer"))
    cell = new_code_cell('lesson = course.Lesson("03_measuring")', outputs=[said])
    problem = parameters.unchecked(new_notebook(cells=[cell]), "strict")
    assert words in problem if words else problem is None


def test_strict_leaves_alone_a_name_that_another_lessons_exercise_has():
    assert parameters.unchecked(new_notebook(cells=[new_code_cell("my_dot = 1")]), "strict") is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_reads_the_same_in_another_encoding(encoding):
    clean = write(Path("a.ipynb"), "größe = 1")
    Path("b.ipynb").write_text(clean.read_text(encoding="utf-8"), encoding=encoding)
    assert notebook.read(Path("b.ipynb")) == notebook.read(clean)


def test_run_stops_a_cell_at_the_time_limit():
    write(Path("stuck.ipynb"), "import time; time.sleep(600)")
    status, said = th2aten("run", "stuck.ipynb", "--out=o", "--device=cpu", "--cell-timeout=1")
    assert status == 1
    assert "still running after 1 s" in said


def test_a_cell_that_did_not_run_is_a_failure():
    cells = [new_code_cell("1", execution_count=1), new_code_cell(" ")]
    assert execute.failure(new_notebook(cells=cells)) is None
    assert "did not run" in execute.failure(new_notebook(cells=[*cells, new_code_cell("2")]))


@pytest.mark.slow
@pytest.mark.parametrize(("code", "status"), [("1 / 0", 0), ("import os; os._exit(0)", 1)])
def test_run_honours_the_standard_tags(code, status):
    cells = [
        new_code_cell("open('ran', 'w')", metadata={"tags": ["skip-execution"]}),
        new_code_cell(code, metadata={"tags": ["raises-exception"]}),
        new_code_cell("print('after')"),
    ]
    nbformat.write(new_notebook(cells=cells), "tagged.ipynb")
    ended, said = th2aten("run", "tagged.ipynb", "--out=o", "--device=cpu")
    assert ended == status and not Path("ran").exists()
    assert "Python stopped" in said if status else outputs("o/tagged.ipynb")[-1].text == "after\n"


def test_run_replaces_its_own_results(course, no_kernel):
    assert th2aten("run", "--out", "o")[0] == 0
    opened = nbformat.read("o/04_exp.ipynb", 4)  # as JupyterLab saves a notebook that was only read
    opened.metadata.language_info = {"name": "python", "version": "3.13"}
    nbformat.write(opened, "o/04_exp.ipynb")
    edit(course / "04_exp.ipynb", "newer = True")
    assert th2aten("run", "--out", "o")[0] == 0
    assert "newer" in Path("o/04_exp.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize("case", ["edited", "rerun", "learner", "damaged", "input", "course"])
def test_run_overwrites_nothing_else(course, no_kernel, served, case):
    out, names = course if case == "course" else Path("o"), []
    target = out / "04_exp.ipynb"
    if case == "learner":
        th2aten("lab", out)
    elif case != "course":
        th2aten("run", "exp", "--out", out)
    if case == "edited":
        edit(target)
    elif case == "rerun":
        rerun = nbformat.read(target, 4)
        rerun.cells[1].outputs = [new_output("stream", text="my card's timings")]
        nbformat.write(rerun, target)
    elif case == "damaged":
        target.write_bytes(b"\xff")
    elif case == "input":
        names = [target]
    before = {path: path.read_bytes() for path in out.iterdir()}
    status, said = th2aten("run", *names, "--out", out)
    assert status == 2
    assert "another --out" in said
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_result_edited_during_the_run_is_kept(no_kernel, monkeypatch):
    th2aten("run", "--out", "o")
    pretend = run.execute

    def while_editing(*arguments, **settings):
        edit(Path("o/04_exp.ipynb"))
        return pretend(*arguments, **settings)

    monkeypatch.setattr(run, "execute", while_editing)
    status, said = th2aten("run", "exp", "tour", "--out", "o")
    assert status == 1
    assert "passed  00_tour" in said
    assert "answer = 42" in Path("o/04_exp.ipynb").read_text(encoding="utf-8")


def test_a_failed_write_leaves_the_old_file():
    Path("a").write_text("old", encoding="utf-8")
    with pytest.raises(UnicodeEncodeError):
        notebook.write_text(Path("a"), "new \ud800")
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("a", b"old")]


def test_html_is_linked_and_needs_no_network(course, no_kernel):
    pytest.importorskip("nbconvert")
    from bs4 import BeautifulSoup

    def page(name):
        return BeautifulSoup(Path("o", name).read_text(encoding="utf-8"), "html.parser")

    def links(name, where):
        return [a["href"] for a in page(name).select(f"{where} a:not(.anchor-link)")]

    edit(course / "01_first_kernel.ipynb", "raise E")
    assert th2aten("run", "0", "4", "--out", "o", "--html")[0] == 0
    assert th2aten("run", "1", "--out", "o", "--html")[0] == 1  # joins the earlier two

    assert links("index.html", "li") == ["00_tour.html", "01_first_kernel.html", "04_exp.html"]
    titles = [item.text.strip() for item in page("index.html").select("li")]
    assert titles == ["A <b> & {c}", "First (failed)", "exp"]
    assert links("01_first_kernel.html", "nav") == ["00_tour.html", "index.html", "04_exp.html"] * 2
    in_text = links("00_tour.html", ".jp-MarkdownOutput")
    assert in_text == ["04_exp.html#top", "https://example.org/a.ipynb"]
    for path in Path("o").glob("*.html"):
        assert not page(path.name).select("script, link, [src^=http]")
        assert "url(http" not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("printed", ["not attempted.", "the solution passed all 4 cases."])
def test_the_handout_reads_as_a_book(course, printed):
    pytest.importorskip("nbconvert")
    from bs4 import BeautifulSoup

    (course.parent / "docs").mkdir()
    glossary = "# Glossary\n\n| Term | Lesson |\n|---|---|\n| Grid | 01, 04 |"
    (course.parent / "docs" / "glossary.md").write_text(glossary, encoding="utf-8")
    (course / "c_primer.md").write_text("# C", encoding="utf-8")
    cells = [
        new_markdown_cell("# First\n\nSee [C](c_primer.md).\n\n## A `for` loop"),
        new_code_cell("quick = False", metadata={"tags": ["parameters"]}),
        new_code_cell("# Parameters\nquick = True", metadata={"tags": ["injected-parameters"]}),
        new_code_cell("draw()", outputs=[new_output("display_data", {"image/png": "AAAA"})]),
    ]
    for kind, source in exercises.cells("bounds_guard"):
        cells.append((new_code_cell if kind == "code" else new_markdown_cell)(source))
        if ".check(" in source:
            cells[-1].outputs = [new_output("stream", text=f"bounds_guard: {printed}")]
    for cell in cells:
        cell.update({"execution_count": 1} if cell.cell_type == "code" else {})
    keep_solutions(executed := new_notebook(cells=cells))
    with patch.dict(exercises.EXERCISES, clear=True):  # as in a later run
        book = pages.render({"01_first": executed})
    index, page, terms = (
        BeautifulSoup(book[f"{name}.html"], "html.parser").body
        for name in ("index", "01_first", "glossary")
    )
    for words in "quick", "solution(", ".check(", "not attempted", "failed":
        assert words not in page.text
    assert ("if (i < n)" in page.text) == ("solution" in printed)
    assert [image["alt"] for image in page.select("img")] == ["A figure for “A for loop”"]
    assert page.select("a[href='c_primer.html']") and page.select("a[href='glossary.html']")
    assert [link["href"] for link in terms.select("td a")] == ["01_first.html"]
    assert index.select_one("li p").text == "A for loop"


@pytest.mark.parametrize("name", ["index.html", "04_exp.html"])
def test_html_overwrites_no_page_that_was_changed(no_kernel, name):
    pytest.importorskip("nbconvert")
    Path("o").mkdir()
    results.save_page(Path("o", name), "<p>As written</p>")
    changed = Path("o", name).read_bytes().replace(b"As written", b"My notes")
    Path("o", name).write_bytes(changed)
    status, said = th2aten("run", "exp", "--out", "o", "--html")
    assert status == 2
    assert name in said
    assert [path.read_bytes() for path in Path("o").iterdir()] == [changed]


# run --refresh


def test_refresh_stores_the_lessons_that_passed(course, monkeypatch):
    monkeypatch.setattr(run, "choose_device_in_subprocess", lambda name: name)
    record = (
        "import os, pathlib\n"
        "_ = pathlib.Path(os.environ['TH2ATEN_RECORD'], '{}.json').write_text(f'\"{{device}}\"')"
    )
    good, bad = course / "00_tour.ipynb", course / "04_exp.ipynb"
    write(good, "# Tour", record.format(good.stem), "device", "device", parameters=PARAMETERS)
    write(bad, "# exp", record.format(bad.stem), "assert False", parameters=PARAMETERS)
    sources, bad_before = [cell.source for cell in nbformat.read(good, 4).cells], bad.read_bytes()

    assert th2aten("run", "tour", "exp", "--device", "cuda", "--refresh")[0] == 1
    assert bad.read_bytes() == bad_before
    findings = list((course / "recorded" / "findings").iterdir())
    assert [(path.name, path.read_bytes()) for path in findings] == [("00_tour.json", b'"cuda"')]
    stored = nbformat.read(good, 4)
    assert [cell.source for cell in stored.cells] == sources
    assert [cell.execution_count for cell in stored.cells[1:]] == [1, 2, 3, 4]
    assert [(o.execution_count, o.data["text/plain"]) for o in outputs(good)] == [
        (3, "'cuda'"),
        (4, "'cuda'"),
    ]
    assert set(stored.metadata) == {"kernelspec", "language_info"}
    assert "TH2ATEN_RECORD" not in os.environ
    known = json.loads((course / "recorded" / "cells.json").read_bytes())
    assert known == {"00_tour": sorted(set(map(copies.cell_digest, stored.cells)))}

    first = good.read_bytes()
    write(good, *sources[:1], *sources[2:], parameters=PARAMETERS)  # the same, with new cell ids
    again = nbformat.from_dict(stored)
    for cell in again.cells:
        cell.id, cell.metadata.papermill = f"new-{cell.id}", {"duration": 1}
    refresh.store(good, again, Path())
    assert good.read_bytes() == first


def test_refresh_keeps_a_lesson_that_was_edited_meanwhile(course):
    executed = notebook.read(course / "04_exp.ipynb")
    edited = edit(course / "04_exp.ipynb")
    with pytest.raises(UserError, match="edited while it ran"):
        refresh.store(course / "04_exp.ipynb", executed, Path())
    assert (course / "04_exp.ipynb").read_bytes() == edited


def test_refresh_needs_a_checkout(course):
    (course.parent / "pyproject.toml").unlink()
    status, said = th2aten("run", "--refresh")
    assert status == 2
    assert "only in a checkout" in said


# lab


def test_lab_copies_the_lessons_without_outputs(course, served):
    stored = nbformat.read(course / "04_exp.ipynb", 4)
    stored.cells[1].update(execution_count=1, outputs=[new_output("stream", text="6")])
    nbformat.write(stored, course / "04_exp.ipynb")
    assert th2aten("lab")[0] == 0
    work = Path("th2aten-work")
    assert {path.name for path in work.iterdir()} == {".gitignore", *os.listdir(course)}
    assert (work / ".gitignore").read_text(encoding="utf-8") == "*\n"
    assert outputs(work / "04_exp.ipynb") == []
    assert nbformat.read(work / "04_exp.ipynb", 4).metadata.kernelspec.name == "python3"

    assert th2aten("lab", ".")[0] == 0
    assert not Path(".gitignore").exists()  # a folder that was there already is the user's


def test_lab_overwrites_nothing_and_tells_age_from_edits(course, served):
    write(course / "05_rsub.ipynb", "5")
    write(course / "06_equal.ipynb", "6")
    th2aten("lab", "w")
    edit(Path("w/00_tour.ipynb"))
    edit(course / "01_first_kernel.ipynb")
    write(Path("w/04_exp.ipynb"), "someone else's")
    Path("w/05_rsub.ipynb").write_text("{", encoding="utf-8")
    Path("w/06_equal.ipynb").unlink()
    before = {path: path.read_bytes() for path in Path("w").iterdir()}

    status, said = th2aten("lab", "w")
    assert status == 0
    assert {path: path.read_bytes() for path in before} == before
    assert Path("w/06_equal.ipynb").exists()
    assert "00_tour" not in said
    assert "older version of the course: 01_first_kernel.ipynb\n`th2aten upgrade" in said
    assert "04_exp.ipynb is not a copy" in said
    assert "05_rsub.ipynb cannot be read" in said


@pytest.mark.parametrize(
    ("typed", "folder", "passed_on"),
    [
        ("--port 8890", "th2aten-work", "--port 8890"),
        ("--port 8890 w", "w", "--port 8890"),
        ("--no-browser w --port=8890 -y", "w", "--port=8890 -y"),
        ("--debug w", "w", "--debug"),
        ("-y --port 8890 --allow-root w", "w", "-y --port 8890 --allow-root"),
        ("--ip=127.0.0.1 w --device cpu", "w", "--ip=127.0.0.1"),
    ],
)
def test_lab_passes_other_options_on(served, typed, folder, passed_on):
    assert th2aten("lab", *typed.split())[0] == 0
    [(words, environment)] = served
    assert f"--ServerApp.root_dir={Path(folder).resolve()}" in words
    assert " ".join(words).endswith(passed_on)
    assert ("--no-browser" in words) == ("--no-browser" in typed)
    assert (environment.get("CUDA_VISIBLE_DEVICES") == "-1") == ("cpu" in typed)


def test_lab_makes_this_interpreter_the_kernel(other_python3, monkeypatch):
    from jupyter_client.kernelspec import get_kernel_spec

    found = []
    monkeypatch.setattr(
        lab, "_serve", lambda words: found.extend([words, get_kernel_spec("python3")])
    )
    assert th2aten("lab", "my work", "--device", "cpu")[0] == 0
    assert "--LabApp.default_url=/lab/tree/00_tour.ipynb" in found[0]
    assert found[1].argv[0] == sys.executable


# bench


@pytest.mark.parametrize("force", [False, True])
def test_bench_keeps_a_file_that_came_while_it_measured(monkeypatch, force):
    recording = Recording.load(H100)

    def meanwhile(*_, **__):
        Path("card.json").write_text("someone's", encoding="utf-8")
        return recording

    monkeypatch.setattr(bench, "sweep", meanwhile)
    if force:
        recording.save("card.json")
    command = ["bench", "--device", "cpu", "--out", "card.json", *(["--force"] if force else [])]
    result = CliRunner(charset="cp1252").invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 2
    assert "card-2.json instead" in result.output and "(10^6,)" in result.output
    assert Path("card.json").read_text(encoding="utf-8") == "someone's"
    assert Recording.load("card-2.json") == recording


# doctor


@pytest.fixture
def all_installed(monkeypatch):
    """A machine that only runs the tests may lack JupyterLab."""
    installed = {package.name.lower() for package in importlib.metadata.distributions()}
    monkeypatch.setattr(doctor, "PACKAGES", [name for name in doctor.PACKAGES if name in installed])


def test_doctor_tries_a_kernel(device, all_installed):
    status, said = th2aten("doctor")
    assert status == 0, said
    assert f"ok    exp on the {'GPU' if device == 'cuda' else 'CPU'}" in said
    assert "ok    A barrier" in said


def test_doctor_reports_every_fault_with_its_fix(monkeypatch):
    def no_cupy():
        raise machine.UnusableGPU("No CuPy.", "install it")

    Path("file").touch()
    monkeypatch.setenv("TH2ATEN_CACHE", "file/cache")
    monkeypatch.setattr(doctor, "PACKAGES", ["numpy", "no-such-package"])
    monkeypatch.setattr(machine, "find_gpu", no_cupy)
    monkeypatch.setattr(ta, "exp", lambda x, kernel: x)
    monkeypatch.setattr(ta, "RawKernel", lambda code, name: lambda *arguments: None)
    status, said = th2aten("doctor")
    assert status == 1
    failed = [line[6:22].strip() for line in said.splitlines() if line.startswith("FAIL")]
    assert failed == ["Packages", "Kernel cache", "exp on the CPU", "A barrier", "GPU"]
    assert said.count("Fix: ") == len(failed)


@pytest.mark.slow
def test_python_dash_m_reports_a_missing_compiler(monkeypatch):
    monkeypatch.setenv("TH2ATEN_CXX", "no-such-compiler")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    command = [sys.executable, "-m", "th2aten", "doctor"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 1
    assert "FAIL  Host compiler" in done.stdout and "no-such-compiler" in done.stdout
    assert "Traceback" not in done.stderr
