"""Marking: folders as people hand them in, and the right status in each cell."""

import csv
import json
import os
import re
import shutil
import time
import zipfile
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from typer.testing import CliRunner

from th2aten import course
from th2aten_course import files
from th2aten_course.cli import app
from th2aten_course.exercises import EXERCISES
from th2aten_course.marking import answer, gradebook, marks, report, submission, supervisor
from th2aten_course.marking.marks import Mark, Marks
from th2aten_course.marking.supervisor import MarkStatus

BeautifulSoup = pytest.importorskip("bs4").BeautifulSoup  # a machine for GPU tests may lack it

DOCS = Path(__file__).parents[2] / "docs"
FORMAT_1 = Path(__file__).parent / "exercises" / "format1"
FIRST, SECOND = (Path(__file__).parent / "old_copies" / name for name in ("first", "second"))
GUARD, LEAKY, BYTES = "bounds_guard", "first_elementwise", "count_bytes"
THREE_HOURS = [GUARD, LEAKY, BYTES, "grid_stride", "vector_tail", "equal_reduction"]
RIGHT = {id: exercise.solution.strip() for id, exercise in EXERCISES.items()}
WRONG = {
    GUARD: RIGHT[GUARD].replace("i < n", "i <= n"),
    LEAKY: RIGHT[LEAKY].replace("slope * x", "0  /* </pre><b id=x> */"),
    BYTES: "def my_count_bytes(*arguments, **options):\n    return 1",
}
UNSET = "{ float sum; sum += 2 * x[i]; y[i] = sum; }"
FOREVER = "while True: pass"
LONG = ["a = 1", *["a += 1"] * 1100, "MINE = a"]
CRASH = "import ctypes; ctypes.string_at(0)"


def th2aten(*arguments):
    result = CliRunner().invoke(app, [str(word) for word in arguments], catch_exceptions=False)
    return result.exit_code, result.output


def code(source):
    return {"cell_type": "code", "metadata": {}, "source": source, "outputs": []}


def lesson(name, above=(), folder=files.NOTEBOOKS, **answers):
    """A lesson with the stubs of `answers` replaced, and other cells above its first stub."""
    book = json.loads(next(folder.rglob(f"{name}*.ipynb")).read_bytes())
    cells, above = [], list(above)
    for cell in book["cells"]:
        for id in EXERCISES:
            if "".join(cell["source"]).strip() == EXERCISES[id].stub.strip():
                cells += map(code, above)
                above, cell = [], code(answers.pop(id)) if id in answers else cell
        cells.append(cell)
    assert not answers
    return book | {"cells": cells}


def save(path, book, encoding="utf-8"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(book, list):
        book = {"cells": [code(source) for source in book], "metadata": {}, "nbformat": 4}
    text = book if isinstance(book, str) else json.dumps(book, indent=1, ensure_ascii=False)
    path.write_bytes(text.encode(encoding))


def as_colab_saves(book):
    for number, cell in enumerate(book["cells"]):
        cell.pop("id", None)
        cell["metadata"] = {"id": f"c{number}", "colab": {"base_uri": "https://localhost:8080/"}}
        for output in cell.get("outputs", []):
            output["metadata"] = {"tags": []}  # not valid on a stream
    book["cells"].insert(0, code("!pip install -q th2aten\nfrom google.colab import drive"))
    return book | {"nbformat_minor": 0, "metadata": {"colab": {}, "accelerator": "GPU"}}


def as_vs_code_saves_on_windows(book):
    for cell in book["cells"]:
        cell["source"] = "".join(cell["source"]).replace("\n", "\r\n").splitlines(keepends=True)
    book["metadata"]["kernelspec"] = {"name": "conda-env-mine", "display_name": ".venv"}
    return json.dumps(book, indent=1).replace("\n", "\r\n")


def sheet(folder="marks"):
    with Path(folder, "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row.pop("learner"): row for row in csv.DictReader(file)}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(EXERCISES):  # an instructor's file adds to them
        yield


def hand_in_a_class():
    """Write the folders, and return each learner's statuses on GUARD, LEAKY and BYTES."""
    one, three = "01_first_kernel.ipynb", "03_measuring.ipynb"
    both = {GUARD: RIGHT[GUARD], LEAKY: RIGHT[LEAKY]}

    def first(learner, name=one, above=(), **answers):
        save(f"class/{learner}/{name}", lesson("01", above, **(both | answers)))

    for learner, edition in {"Zoë Müller": FIRST, "second edition": SECOND}.items():
        save(f"class/{learner}/{one}", lesson("01", folder=edition, **both))
        save(f"class/{learner}/{three}", lesson("03", folder=edition, count_bytes=RIGHT[BYTES]))
    first("=1+1", "01_first_kernel (1).ipynb", **{LEAKY: WRONG[LEAKY]})
    save("class/=1+1/week 2/MEASURING.IPYNB", lesson("03", count_bytes=WRONG[BYTES]))
    save(f"class/colab/Copy of {one}", as_colab_saves(lesson("01", **both)))
    save(f"class/vs code/{one}", as_vs_code_saves_on_windows(lesson("01", **both)), "utf-8-sig")

    forged = lesson("01", bounds_guard=WRONG[GUARD])
    for cell in forged["cells"]:
        cell["source"] = "".join(cell["source"]).replace('= "learn"', '= "solutions"')
        if f'check("{LEAKY}"' in cell["source"]:
            cell["source"] = f'best = 1\nlesson.exercises.check("{LEAKY}", best)'
        elif "exercises.check" in cell["source"]:
            said = {"output_type": "stream", "name": "stdout", "text": f"{GUARD}: passed all cases"}
            cell.update(source="print('passed')", outputs=[said])
    save(f"class/forged/{one}", forged)

    first("accidents elsewhere", above=["1 / 0", FOREVER, CRASH, "def (", "import sys; sys.exit()"])
    first("loop", bounds_guard=f"{FOREVER}\n{RIGHT[GUARD]}")
    first("crash", bounds_guard=f"{CRASH}\n{RIGHT[GUARD]}")
    first("typo", bounds_guard=RIGHT[GUARD][:-3])
    save(f"class/typo/{three}", lesson("03", count_bytes=f"def my_{BYTES}(*a, **k):\n {FOREVER}"))
    first("unset", bounds_guard=RIGHT[GUARD].replace("y[i] = 2 * x[i];", UNSET))
    first("what if", bounds_guard=f"{RIGHT[GUARD]}\n{WRONG[GUARD]}")
    cells = [RIGHT[GUARD], RIGHT[GUARD][:-3], RIGHT[LEAKY], WRONG[LEAKY]]
    save("class/one file.ipynb", cells)
    with zipfile.ZipFile("class/zipped.zip", "w") as archive:
        archive.write("class/one file.ipynb", "work/01.ipynb")
    first("deleted", bounds_guard="")

    leaky = RIGHT[LEAKY].replace('"y = x > 0 ? x : slope * x;"', "body()")
    helpers = ["import parts", "def body():\n    return parts.BODY + END", "END = ';'"]
    first("helpers", above=helpers, first_elementwise=f"open('parts.py', 'w').close()\n{leaky}")
    save("class/helpers/parts.py", "BODY = 'y = x > 0 ? x : slope * x'")

    save(f"class/two files/{one}", lesson("01", bounds_guard=RIGHT[GUARD]))
    first("two files", "old/01.ipynb", bounds_guard=WRONG[GUARD])

    save(f"class/litter/{one}", lesson("01"))
    first("litter", ".ipynb_checkpoints/01_first_kernel-checkpoint.ipynb")
    first("litter", f"env/lib/{one}")
    for stray in "env/pyvenv.cfg", f"._{one}", f"__MACOSX/._{one}", "notes.docx", "rest.zip":
        save(f"class/litter/{stray}", "\0\5\26\7")
    save(f"class/litter/{three}", json.dumps(lesson("03", count_bytes=RIGHT[BYTES]))[:5000])
    Path("class/empty").mkdir()
    save("class/roster.txt", "everyone")

    right, wrong, error, blank, missing = MarkStatus
    return {
        "Zoë Müller": [right, right, right],
        "second edition": [right, right, right],
        "'=1+1": [right, wrong, wrong],
        "colab": [right, right, missing],
        "vs code": [right, right, missing],
        "forged": [wrong, blank, missing],
        "accidents elsewhere": [right, right, missing],
        "loop": [error, right, missing],
        "crash": [error, right, missing],
        "typo": [error, right, wrong],
        "unset": [wrong, right, missing],
        "what if": [right, right, missing],
        "one file": [right, right, missing],
        "zipped": [right, right, missing],
        "deleted": [missing, right, missing],
        "helpers": [right, right, missing],
        "two files": [right, right, missing],
        "litter": [blank, blank, error],
        "empty": [missing, missing, missing],
    }


@pytest.mark.slow
def test_a_class_gets_the_right_mark_in_each_cell():
    expected = hand_in_a_class()
    before, earlier = snapshot("class"), psutil.Process().children()
    options = ["--out", "marks", "--only", f"{GUARD}, {LEAKY}", "--only", BYTES, "--time-limit", 3]
    status, said = th2aten("mark", *sorted(Path("class").iterdir()), *options)
    assert status == 0, said
    assert snapshot("class") == before
    assert set(psutil.Process().children()) <= set(earlier)

    rows = sheet()
    assert {name: [row[GUARD], row[LEAKY], row[BYTES]] for name, row in rows.items()} == expected
    assert all(int(rows[name]["passed"]) == expected[name].count("passed") for name in rows)
    assert "roster.txt is left out" in said and "rest.zip cannot be unpacked" in said
    assert "03_measuring.ipynb cannot be read" in rows["litter"]["notes"]
    disagreement = "01_first_kernel.ipynb and old/01.ipynb disagree on"
    page = BeautifulSoup(Path("marks/marks.html").read_bytes(), "html.parser")
    assert disagreement in said and disagreement in page.text
    assert f"{GUARD} (passed, wrong)" in said and "The notebook checks best," in page.text
    for words in (
        "still running after 3 s",
        "crashed Python",
        "SyntaxError",
        "`sum`",
        "</pre><b id=x>",
    ):
        assert words in page.text
    assert not page.select("#x, script, [src]")
    assert all(page.find(id=link["href"][1:]) for link in page.select("a"))
    assert page.select_one(".missed code").text == BYTES


@pytest.mark.parametrize(
    "fork", [supervisor.FORK, pytest.param(False, marks=pytest.mark.slow, id="shared worker")]
)
def test_an_accident_costs_only_the_answer_that_it_is_in(monkeypatch, fork):
    monkeypatch.setattr(supervisor, "FORK", fork)
    monkeypatch.setattr(supervisor, "MAX_MEMORY", 2**30)
    right = RIGHT[BYTES]
    cases = [
        (["leaked = 1\n" + right], "passed", ""),
        (["leaked\n" + right], "error", "NameError"),
        ([f"import time; time.sleep(999)\n{right}"], "error", "still running after 1 s"),
        ([WRONG[BYTES]], "wrong", BYTES),
        (["unused = 1\n" + EXERCISES[BYTES].stub], "not attempted", ""),
        (["a = 1", f"\nb = a / 0\n{right}"], "error", "Code cell 2, line 1: ZeroDivisionError"),
        ([f"import os; os._exit(0)\n{right}"], "error", "crashed Python"),
        ([f"input()\n{right}"], "error", "EOFError"),
        ([f"a = b'a' * 2**30\n{FOREVER}\n{right}"], "error", "of memory"),
        ([f"{right}\n{FOREVER}"], "passed", ""),
        ([f"import no_gpu_here\nno_gpu_here.test()\n!exit 1\n{right}"], "passed", ""),
        ([f"import asyncio\nawait asyncio.sleep(0)\n{right}"], "passed", ""),
        ([f"x = torch.randn(8).cuda()\nprint(x)\n{right}"], "passed", ""),
        ([f"ta.exp('text')\n{right}"], "error", "TypeError"),
        (["a = [1]", "a.append(__import__('os').abort())", f"b = a\n{right}"], "passed", ""),
        (["a = 1", "a = (", f"b = a\n{right}"], "passed", ""),
        ([f"%%writefile mine.py\n{right}", f"from mine import my_{BYTES}"], "passed", ""),
    ]
    Path("work").mkdir()
    worker = supervisor.Supervisor(seconds=1)
    try:
        # Without fork, each accident costs a start of Python. One shows that it recovers.
        for cells, status, words in cases if fork else cases[:4]:
            found = answer.find(EXERCISES[BYTES], submission.NotebookCode("a", Path("work"), cells))
            worker.seconds = (
                1 if "1 s" in words else 60
            )  # a busy machine is slow to fill a gigabyte
            got = worker.grade(found)
            assert got[0] == status and words in got[1], (cells, got)
    finally:
        worker.close()
    assert not os.listdir("work")


@pytest.mark.parametrize(
    ("cells", "run"),
    [
        (["a = 1", "a = 2", "slow()", "MINE = a", "a = 3"], ["a = 2", "MINE = a"]),
        (["a = 1", "a += 1", "MINE = a"], ["a = 1", "a += 1", "MINE = a"]),
        (["a = []; b = 1", "a.append(1)", "MINE = a"], ["a = []", "a.append(1)", "MINE = a"]),
        (["a = {}", "a[0] = 1", "print(a)", "MINE = a"], ["a = {}", "a[0] = 1", "MINE = a"]),
        (["x = slow()", "MINE = lambda x: [i for i in x]"], ["MINE = lambda x: [i for i in x]"]),
        (["f = lambda: n", "n = 1", "MINE = f"], ["f = lambda: n", "n = 1", "MINE = f"]),
        (["MINE = below", "below = 1"], ["below = 1", "MINE = below"]),
        (["from a import *", "MINE = b"], ["from a import *", "MINE = b"]),
        (["MINE = 1", "MINE = 2", "MINE(); slow()"], ["MINE = 2"]),
        (LONG, LONG),
        (["MINE = 1", "STUB"], ["MINE = 1"]),
        (["MINE = 1", "STUB\nprint(MINE)"], ["MINE = 1"]),
        (["MINE = 1", "MINE == 1 +"], ["MINE = 1"]),
        (["%%time\nMINE = 1"], ["MINE = 1"]),
        (["%time MINE = 1"], ["MINE = 1"]),
        (["!pip install a\nlesson.exercises.check('a', b)\nMINE = 1"], ["MINE = 1"]),
        (['device = "cuda"', "MINE = device"], ["device = 'cpu'", "MINE = device"]),
        (
            ["def fill(into):\n    into.add(1)", "a = set()", "fill(a)", "MINE = a"],
            ["def fill(into):\n    into.add(1)", "a = set()", "fill(a)", "MINE = a"],
        ),
        (
            ["def init():\n    global a\n    a = 1", "init()", "MINE = a"],
            ["def init():\n    global a\n    a = 1", "init()", "MINE = a"],
        ),
        (["# MINE = 1", "print(MINE)", "MINE_too = 1"], None),
    ],
)
def test_only_what_an_answer_needs_is_run(cells, run):
    exercise = EXERCISES[GUARD]
    cells = [c.replace("MINE", exercise.variable).replace("STUB", exercise.stub) for c in cells]
    found = answer.find(exercise, submission.NotebookCode("a", Path(), cells))
    steps = found and [s.statement.text.replace(exercise.variable, "MINE") for s in found.steps]
    assert steps == run


@pytest.mark.parametrize(
    "folder", [files.NOTEBOOKS, FIRST, SECOND], ids=["today", "first", "second"]
)
def test_an_untouched_course_needs_nothing_run(folder):
    work = submission.collect(folder)
    found = [answer.find(e, book) for e in EXERCISES.values() for book in work.notebooks]
    stubs = [each.exercise.id for each in found if each and each.is_stub]
    assert len(stubs) == len(set(stubs)) == sum(map(bool, found)) >= 7


def test_a_name_stays_text():
    names = ["=cmd|'/c calc'!A1", " @a", "-b", 'Ó "Dé", <i id=x>', "caf\udce9"]
    book = gradebook.Gradebook()
    book.add_columns([EXERCISES[GUARD]])
    for name in names:
        book.add(Marks(name, {GUARD: Mark(MarkStatus.WRONG, *[name] * 4, (name, name))}, [name]))
    text = report.spreadsheet(book).encode("utf-8")
    assert text.startswith(b"\xef\xbb\xbflearner,bounds_guard,passed,notes\r\n")
    rows = list(csv.reader(text.decode("utf-8").splitlines()))[1:]
    for column in 0, 3:
        assert [row[column] for row in rows[:4]] == [*("'" + name for name in names[:3]), names[3]]
    for page in report.page(book), report.feedback(book.everyone[3], book.columns):
        assert not BeautifulSoup(page.encode("utf-8"), "html.parser").select("#x")
    read = gradebook.read(report.page(book))
    assert (read.columns, read.everyone[:4]) == (book.columns, book.everyone[:4])


def test_marks_of_the_first_format_are_added_to():
    shutil.copytree(FORMAT_1 / "marks", "marks")
    earlier = sheet()["ana"]
    save("bob/01.ipynb", lesson("01"))
    assert th2aten("mark", "bob", "--out=marks", f"--only={GUARD}")[0] == 0
    assert sheet() == dict.fromkeys(("ana", "bob"), earlier | {"notes": ""})


def test_a_term_of_late_work_and_changed_answers(monkeypatch):
    graded = []

    def grade(self, answer):
        graded.append(answer.text)
        is_right = answer.text == RIGHT[answer.exercise.id]
        return (MarkStatus.PASSED, "") if is_right else (MarkStatus.WRONG, "look again")

    def mark(*arguments):
        graded.clear()
        status, said = th2aten("mark", *arguments, "--out=marks", "--class-list=class.csv")
        assert status == 0, said
        return {name: list(row.values())[:-2] for name, row in sheet().items()}, said

    monkeypatch.setattr(supervisor.Supervisor, "grade", grade)
    save("class.csv", "Name;Email\r\nAna;a\r\nZoë Li;z\r\nCy/D;c\r\n", "utf-8-sig")
    save("ana/01.ipynb", [WRONG[GUARD]])
    save("zoe\u0308_li.ipynb", [RIGHT[GUARD]])
    rows, said = mark("ana", f"--only={GUARD}")
    assert rows == {"ana": ["wrong"], "Zoë Li": ["missing"], "Cy/D": ["missing"]}
    assert "Nothing from: Zoë Li, Cy/D" in said

    rows, _ = mark("zoe\u0308_li.ipynb", f"--only={GUARD}")
    assert rows == {"ana": ["wrong"], "Zoë Li": ["passed"], "Cy/D": ["missing"]}
    before = snapshot("marks")
    mark("ana", "zoe\u0308_li.ipynb", f"--only={GUARD}")
    assert not graded and snapshot("marks") == before
    page = BeautifulSoup(Path("marks/feedback/ana.html").read_bytes(), "html.parser").text
    assert "look again" in page and "i <= n" in page and "Zo" not in page
    assert sorted(os.listdir("marks/feedback")) == ["Cy_D.html", "Zoë Li.html", "ana.html"]

    save("ana/01.ipynb", [RIGHT[GUARD]])
    save("zoe\u0308_li.ipynb", [RIGHT[BYTES]])  # this week's work alone
    save("bob/03.ipynb", [RIGHT[BYTES]])
    save("marks/feedback/ana.html", "Well done")
    mark("bob", f"--only={BYTES}")
    rows, said = mark("ana", "zoe\u0308_li.ipynb", f"--only={GUARD} {BYTES}")
    assert sorted(graded) == sorted([RIGHT[GUARD], RIGHT[BYTES]])
    assert rows == {
        **{"ana": ["passed", "missing"], "Zoë Li": ["passed", "passed"]},
        **{"Cy/D": ["missing", "missing"], "bob": ["", "passed"]},
    }
    assert Path("marks/feedback/ana.html").read_text() == "Well done" and "left as it is" in said


def test_a_right_answer_is_checked_once_for_all_who_give_it(monkeypatch):
    graded = []

    def grade(self, answer):
        graded.append(answer.notebook.folder.name)
        return (MarkStatus.WRONG, "no") if "i <= n" in answer.text else (MarkStatus.PASSED, "")

    monkeypatch.setattr(supervisor.Supervisor, "grade", grade)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)
    right = RIGHT[GUARD]
    shared = {"first": right, "styled": right.replace("{\n", "{  // mine\n\n\t/* too */ ", 1)}
    own = {
        **dict.fromkeys(("wrong", "wrong_too"), WRONG[GUARD]),
        "continued": right.replace("{\n", "{  // hides the next line \\\n", 1),
        "imports": f"from math import exp\n{right}",
        "with_a_header": right,
    }
    assert len({*shared.values(), *own.values()}) == 5
    for name, text in (shared | own).items():
        save(f"{name}/01.ipynb", [text])
    save("with_a_header/mine.h", "#define N 1")
    assert th2aten("mark", *shared, *own, "--out=marks", f"--only={GUARD}")[0] == 0
    assert sorted(graded) in (sorted([name, *own]) for name in shared)
    assert [name for name, row in sheet().items() if row[GUARD] != "passed"] == [*own][:2]


def test_an_answer_is_marked_again_when_its_header_changes():
    save(
        "ana/01.ipynb",
        [RIGHT[GUARD].replace("i < n", "GUARD").replace('"""', '"""\n#include "g.h"', 1)],
    )
    for guard, status in ("i < n", "passed"), ("i <= n", "wrong"):
        save("ana/g.h", f"#define GUARD {guard}\n")
        assert th2aten("mark", "ana", "--out=marks", f"--only={GUARD}")[0] == 0
        assert sheet()["ana"][GUARD] == status


def test_an_archive_stays_in_its_folder_and_its_limits(monkeypatch):
    with zipfile.ZipFile("ana.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "../../out.ipynb", "/root.ipynb", "win\\dows.ipynb", "env/pyvenv.cfg", "env/x":
            archive.writestr(name, json.dumps({"cells": []}).ljust(2**19))
    Path("scratch").mkdir()

    def collected():
        return submission.collect_handed_in("ana", [Path("ana.zip")], Path("scratch"))

    names = [book.name.removeprefix("ana.zip/") for book in collected().notebooks]
    assert names == ["out.ipynb", "root.ipynb", "win/dows.ipynb"]
    assert sorted(os.listdir()) == ["ana.zip", "scratch"]
    monkeypatch.setattr(submission, "MAX_UNPACKED", 2**20)
    assert collected().notes == ["ana.zip cannot be unpacked: it holds over 1 MiB."]
    monkeypatch.setattr(submission, "MAX_MEMBERS", 2)
    assert "over 2 files" in collected().notes[0]


def test_only_takes_a_name_with_a_space():
    (toml,) = re.findall(r"(?s)```toml\n(.*?)```", (DOCS / "exercises.md").read_text("utf-8"))[:1]
    save("week 2.toml", toml)
    save("ana/01.ipynb", ["1"])
    th2aten("mark", "ana", "--out=marks", "--exercises-file=week 2.toml", f"--only=week 2,{GUARD}")
    assert list(sheet()["ana"]) == [GUARD, "reverse", "passed", "notes"]


@pytest.mark.parametrize("changed", ["marks.csv", "marks.html"])
def test_marking_again_replaces_only_marks_that_are_as_written(changed):
    save("class/ana/01.ipynb", lesson("01"))
    for _ in range(2):  # the second time, class/* has the marks in it
        status, said = th2aten("mark", *Path("class").iterdir(), "--out=class/marks", "--only=1")
        assert status == 0, said
    [row] = sheet("class/marks").values()
    assert list(row)[:-2] == [id for id, e in EXERCISES.items() if e.lesson[:2] == "01"]

    path = Path("class/marks", changed)
    path.write_bytes(path.read_bytes().replace(b"not attempted", b"excused"))
    before = snapshot("class")
    status, said = th2aten("mark", "class/ana", "--out=class/marks")
    assert status == 2 and changed in said
    assert snapshot("class") == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("mark a/sam nobody --out o", "no folder nobody"),
        ("mark a/sam b/sam --out o", "the same name"),
        ("mark a/sam --out a/sam/o", "within the learner's folder"),
        ("mark a/sam --out a/sam", "within the learner's folder"),
        ("mark a/sam --out o --class-list absent.txt", "Cannot read the class list"),
        ("mark a/sam --out o --only bounds_gaurd", "bounds_guard"),
        ("mark a/sam --out o --only tour", "a lesson that has any"),
        ("mark a/sam --out o --exercises-file a/sam/01.ipynb", "01.ipynb is not valid TOML"),
        ("mark a/sam --out o --exercises-file a/x.toml --exercises-file b/x.toml", "one name"),
        ("progress", "no notebooks here"),
        ("progress nowhere", "not a folder"),
    ],
)
def test_a_mistake_gets_a_sentence(arguments, words):
    save("a/sam/01.ipynb", ["1"])
    save("b/sam/01.ipynb", ["1"])
    before = snapshot(".")
    status, said = th2aten(*arguments.split())
    assert status == 2 and words in said
    assert snapshot(".") == before


@pytest.mark.slow
def test_a_machine_that_cannot_check_gives_no_marks(monkeypatch):
    monkeypatch.setenv("TH2ATEN_CXX", "no-such-compiler")
    save("ana/01.ipynb", [RIGHT[GUARD]])
    status, said = th2aten("mark", "ana", "--out", "o")
    assert status == 2 and "no-such-compiler" in said
    assert not os.listdir("o")


@pytest.mark.slow
def test_an_interrupt_leaves_nothing_running():
    save("ana/01.ipynb", [RIGHT[BYTES]])
    save("bob/01.ipynb", [f"{FOREVER}\n{RIGHT[BYTES]}"])
    family, earlier = [], set(psutil.Process().children(recursive=True))

    def interrupt():
        time.sleep(2)  # for Bob's loop to begin
        family.extend(set(psutil.Process().children(recursive=True)) - earlier)
        raise KeyboardInterrupt

    submissions = [submission.collect(Path(name)) for name in ("ana", "bob")]
    with pytest.raises(KeyboardInterrupt):
        marks.mark_all(submissions, [EXERCISES[BYTES]], seconds=3000, on_mark=interrupt)
    alive = psutil.wait_procs(family, timeout=10)[1]
    assert family and all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.mark.slow
def test_progress_from_the_command_and_from_a_cell(capsys):
    save("th2aten-work/old.ipynb", lesson("01", folder=FIRST, **{GUARD: RIGHT[GUARD]}))
    save("th2aten-work/01.ipynb", lesson("01", folder=SECOND, **{LEAKY: WRONG[LEAKY]}))
    status, said = th2aten("progress")
    assert status == 0
    course.progress("th2aten-work")
    for text in said, capsys.readouterr().out:
        assert f"Passed: 1 of {len(EXERCISES)}." in text
        assert f"{LEAKY}: wrong, in 01.ipynb" in text


@pytest.mark.slow
def test_the_workshop_guide_leads_from_an_exercise_of_ones_own_to_the_marks(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)  # one worker
    guide = (DOCS / "workshop.md").read_text(encoding="utf-8")
    (toml,) = re.findall(r"(?s)```toml\n(.*?)```", (DOCS / "exercises.md").read_text("utf-8"))
    write, rehearse, mark = (
        line.split() for line in re.findall(r"(?m)^th2aten (.*week1[^#\n]*)", guide)
    )
    save("week1.toml", toml)
    for command in write, rehearse:
        status, said = th2aten(*command)
        assert status == 0, said
    page = BeautifulSoup(Path("rehearsal/week1.html").read_bytes(), "html.parser").body.text
    assert "x[n - 1 - i]" in page and "exercises.load" not in page
    executed = Path("rehearsal/week1.ipynb").read_text(encoding="utf-8")
    assert "reverse: the solution passed" in executed and executed.count('"image/png": "') == 1

    ours = EXERCISES["reverse"]
    book = json.loads(Path("week1.ipynb").read_bytes())
    overrun = ours.solution.replace("i < n", "i <= n")
    for learner, source in {"ana": ours.solution, "bob": overrun, "cy": ours.stub}.items():
        cells = [code(source) if "__global__" in str(cell) else cell for cell in book["cells"]]
        save(f"handed-in/{learner}/week1.ipynb", book | {"cells": cells})
        save(f"handed-in/{learner}/week1.toml", toml)
    save("handed-in/bob/week1.toml", toml.replace("cases =", "cases = []  #"))  # counts for nothing
    folders = sorted(Path("handed-in").iterdir())

    del EXERCISES["reverse"]
    assert "Name your copy" in th2aten("mark", *folders, "--out", "without", "--only", "1")[1]
    status, said = th2aten(*(word for w in mark for word in (folders if "*" in w else [w])))
    assert status == 0, said
    rows = sheet()
    assert [row["reverse"] for row in rows.values()] == ["passed", "wrong", "not attempted"]
    assert set(rows["ana"]) == {*THREE_HOURS, "reverse", "passed", "notes"}

    del EXERCISES["reverse"]
    assert "Passed: 1 of 1." in th2aten("progress", "handed-in/ana", "--only", "week1")[1]


@pytest.mark.slow
def test_every_solution_passes_where_its_lesson_has_the_stub():
    for name in {exercise.lesson for exercise in EXERCISES.values()}:
        its = {id: RIGHT[id] for id, exercise in EXERCISES.items() if exercise.lesson == name}
        save(f"ana/{name}.ipynb", lesson(name, **its))
    notebooks = submission.collect(Path("ana")).notebooks
    for id, exercise in EXERCISES.items():
        (found,) = filter(None, (answer.find(exercise, notebook) for notebook in notebooks))
        assert found.text == RIGHT[id]  # with nothing from other cells

    # So each is the solution that other tests check. Those in Python meet torch in a fork here.
    functions = [id for id in EXERCISES if RIGHT[id].startswith("def ")]
    status, said = th2aten("mark", "ana", "--out", "marks", "--only", ",".join(functions))
    assert status == 0, said
    assert sheet()["ana"]["passed"] == str(len(functions))
