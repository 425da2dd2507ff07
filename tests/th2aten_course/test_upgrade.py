"""`th2aten upgrade`, on copies from both releases.

old_copies/first is from 0e9b445 and old_copies/second from 24fcef0. They have only some cells of
lessons 01 and 03, and all the code of lesson 09. They never change.
"""

import json
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from test_lessons import EDITED, outputs, run, text_of
from typer.testing import CliRunner

from th2aten import course
from th2aten_course import files
from th2aten_course.cli import app, copies, lab, migration, notebook
from th2aten_course.exercises import EXERCISES
from th2aten_course.marking import submission
from th2aten_course.marking.answer import find

OLD = Path(__file__).with_name("old_copies")
FIRST_KERNEL, TEMPLATE = "01_first_kernel.ipynb", "09_port_your_own.ipynb"
GUARD, LEAKY = EXERCISES["bounds_guard"], EXERCISES["first_elementwise"]
each_edition = pytest.mark.parametrize("edition", ["first", "second"])


@pytest.fixture(autouse=True)
def work_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def th2aten(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, result.output


def old_copy(edition="first", name=FIRST_KERNEL):
    return json.loads((OLD / edition / name).read_bytes())


def cell(source, kind="code"):
    return {"cell_type": kind, "source": source}


def index(saved, text):
    return next(at for at, each in enumerate(saved["cells"]) if text in "".join(each["source"]))


def answer(saved, exercise, *cells):
    at = index(saved, f"{exercise.variable} =")
    saved["cells"][at : at + 1] = map(cell, cells or [exercise.solution])
    return saved


def save(saved, name=FIRST_KERNEL, encoding="utf-8"):
    Path(name).write_text(json.dumps(saved, ensure_ascii=False), encoding=encoding)
    return Path(name).read_bytes()


def sources(path=FIRST_KERNEL):
    return [each.source for each in nbformat.read(path, 4).cells]


def today_with(*answers):
    """The cells of today's lesson, with each (exercise, cell, ...) in place of its stub."""
    cells = sources(files.NOTEBOOKS / FIRST_KERNEL)
    for exercise, *given in answers:
        at = cells.index(exercise.stub.strip())
        cells[at : at + 1] = given
    return cells


def on_disk():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@each_edition
def test_answers_stay_in_place_and_other_work_goes_to_the_end(edition):
    saved = answer(old_copy(edition), GUARD)
    changed = saved["cells"][4]["source"] = "".join(saved["cells"][4]["source"]) + "\n# mine"
    note = cell("![](attachment:a.png)", "markdown") | {"attachments": {"a.png": {"image/png": ""}}}
    saved["cells"] += [note, cell(" "), cell("größe = (")]
    before = save(saved)

    assert th2aten("upgrade")[0] == 0
    theirs = [migration.HEADING, changed, note["source"], "größe = ("]
    assert sources() == today_with((GUARD, GUARD.solution)) + theirs
    upgraded = nbformat.read(FIRST_KERNEL, 4)
    nbformat.validate(upgraded)
    assert upgraded.cells[-2].attachments == note["attachments"]
    after = on_disk()
    assert after.keys() == {FIRST_KERNEL, f"before-upgrade/{FIRST_KERNEL}"}
    assert after[f"before-upgrade/{FIRST_KERNEL}"] == before

    assert "nothing to upgrade" in th2aten("upgrade")[1]
    assert th2aten("upgrade", "before-upgrade")[0] == 2
    assert on_disk() == after
    assert [book.name for book in submission.collect(Path()).notebooks] == [FIRST_KERNEL]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_copy_is_known_however_it_was_saved(encoding):
    saved = answer(old_copy("second"), GUARD)
    for at, each in enumerate(saved["cells"]):
        text = "".join(each["source"])
        text = text if text == GUARD.solution else text.replace("\n", " \r\n") + "\r\n"
        saved["cells"][at] = cell(text, each["cell_type"]) | {"metadata": {"id": "Colab's"}}
    saved |= {"metadata": {"colab": {}}, "nbformat_minor": 0}
    save(saved, "Copy of mine (1).ipynb", encoding)
    assert th2aten("upgrade", ".")[0] == 0
    assert sources("Copy of mine (1).ipynb") == today_with((GUARD, GUARD.solution))


def test_an_answer_brings_what_it_uses():
    helper, given = 'BODY = "y = x;"  # first try', f"{LEAKY.variable} = [BODY, TYPE, fractions]"
    saved = answer(old_copy(), LEAKY, helper, "print(1)", given)
    saved["cells"][2]["source"] += ["\nimport fractions\nTYPE = '''a\nb'''"]
    save(saved)
    th2aten("upgrade")
    carried = f"{migration.CARRIED}\nimport fractions\nTYPE = '''a\nb'''"
    *lesson, heading, set_up, last = sources()
    assert lesson == today_with((LEAKY, carried, helper, given))
    assert (heading, last) == (migration.HEADING, "print(1)")
    assert set_up == "".join(saved["cells"][2]["source"])
    assert nbformat.read(FIRST_KERNEL, 4).cells[-2].cell_type == "raw"  # or it would stop Run All


def test_answers_count_wherever_they_were_written():
    both = f"{GUARD.variable} = 'second'\n{LEAKY.variable} = 'only'"
    saved = old_copy()
    saved["cells"].insert(3, cell(f"{GUARD.variable} = 'first'"))
    saved["cells"].append(cell(both))
    save(saved)
    th2aten("upgrade")
    assert sources() == today_with((GUARD, f"{GUARD.variable} = 'first'", both), (LEAKY,))
    (book,) = submission.collect(Path()).notebooks
    assert find(GUARD, book).text == find(LEAKY, book).text == both


def test_the_next_edition_needs_no_new_code(tmp_path_factory, monkeypatch):
    saved = answer(old_copy(), GUARD)
    saved["cells"].append(cell("mine = 1"))
    first = save(saved)
    th2aten("upgrade")
    second = Path(FIRST_KERNEL).read_bytes()

    lesson = notebook.read(files.NOTEBOOKS / FIRST_KERNEL)
    monkeypatch.setattr(files, "NOTEBOOKS", tmp_path_factory.mktemp("notebooks"))
    monkeypatch.setattr(files, "RECORDED", files.NOTEBOOKS / "recorded")
    copies.remember("01_first_kernel", lesson)  # as `run --refresh` does
    lesson.cells[0].source = "# A new opening"
    notebook.write(files.NOTEBOOKS / FIRST_KERNEL, lesson)
    th2aten("upgrade")
    assert sources() == [*today_with((GUARD, GUARD.solution)), migration.HEADING, "mine = 1"]
    kept = {path.name: path.read_bytes() for path in Path("before-upgrade").iterdir()}
    assert kept == {FIRST_KERNEL: first, "01_first_kernel-2.ipynb": second}


@pytest.mark.parametrize("writes", [0, 1])
def test_an_interrupt_loses_nothing(writes, monkeypatch):
    before, done = save(answer(old_copy(), GUARD)), []

    def interrupted(file):
        if len(done) == writes:
            raise KeyboardInterrupt
        done.append(file)

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", interrupted)
        assert th2aten("upgrade")[0] != 0
    assert list(on_disk().values()) == [before] * (1 + writes)
    assert th2aten("upgrade")[0] == 0
    assert len(on_disk()) == 2 and sources() == today_with((GUARD, GUARD.solution))


def test_a_copy_that_is_saved_meanwhile_is_kept(monkeypatch):
    save(old_copy())
    migrate = migration.migrate
    monkeypatch.setattr(migration, "migrate", lambda old: (save("newer"), migrate(old))[1])
    assert th2aten("upgrade")[0] == 1
    assert Path(FIRST_KERNEL).read_bytes() == b'"newer"'


def test_all_else_is_left_alone_and_damage_is_named():
    damaged = {"cut": save(old_copy())[:900], "empty": b"", "list": b"[]", "cells": b'{"cells": 1}'}
    for name, content in damaged.items():
        Path(f"{name}.ipynb").write_bytes(content)
    save({"cells": [cell("notes = 1")]}, "04_exp.ipynb")
    save({"cells": [cell('course.Lesson("week1")'), cell(GUARD.stub)]}, "worksheet.ipynb")
    shutil.copy(files.NOTEBOOKS / "03_measuring.ipynb", "current.ipynb")
    own_op = old_copy("first", TEMPLATE)
    own_op["cells"][index(own_op, "EDIT 1")] = cell('NAME = "gelu"')
    save(own_op, "gelu.ipynb")
    before = on_disk()

    status, said = th2aten("upgrade")
    assert status == 1 and "gelu.ipynb holds an op of your own" in said
    assert sorted(re.findall(r"(\w+)\.ipynb is left alone", said)) == sorted(damaged)
    assert [name for name in before if on_disk()[name] != before[name]] == [FIRST_KERNEL]


def test_lab_names_the_command(monkeypatch):
    monkeypatch.setattr(lab, "_serve", lambda words: None)
    save(old_copy("second"), "renamed.ipynb")
    said = th2aten("lab", ".", "--device", "cpu")[1]
    assert ": renamed.ipynb\n`th2aten upgrade" in said


@each_edition
@pytest.mark.parametrize("name", [FIRST_KERNEL, "03_measuring.ipynb"])
def test_an_older_copys_first_cell_names_the_command(edition, name):
    code = "\n".join("".join(each["source"]) for each in old_copy(edition, name)["cells"][1:3])
    with pytest.raises(ImportError, match="th2aten upgrade"):
        exec(code, {})


@pytest.mark.parametrize(
    "code",
    ["from th2aten import course, dtypes", "course.Lesson('05_rsub', 'cpu', edition=2)"],
)
def test_so_does_one_that_stops_elsewhere(code):
    with pytest.raises((ImportError, RuntimeError), match="th2aten upgrade"):
        exec(code, {"course": course})


@pytest.mark.slow
@each_edition
def test_a_copy_of_lesson_9_runs_as_it_is(edition, device, tmp_path):
    copy = nbformat.read(OLD / edition / TEMPLATE, 4)
    executed, problem = run(copy, tmp_path, device=device, quick=True, exercises="solutions")
    assert not problem, problem
    assert not [output.text for output in outputs(executed) if output.get("name") == "stderr"]
    text = text_of(executed)
    assert text.count("the solution passed") == 2 and "You have edited" not in text
    assert (EDITED in text) == (device == "cpu" and "this result was recorded" not in text)
