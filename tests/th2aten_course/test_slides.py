"""The slides, and the handout's formulas and narrow screens."""

import shutil

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from typer.testing import CliRunner

from th2aten_course import exercises
from th2aten_course.cli import app, pages


def slides(*arguments):
    result = CliRunner().invoke(app, ["slides", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


def shown(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").select_one(".slides")


def handout(*cells):
    return pages.render({"mine": new_notebook(cells=list(cells))})["mine.html"]


def showing(data):
    return new_code_cell("show()", execution_count=1, outputs=[new_output("display_data", data)])


@pytest.fixture(autouse=True)
def no_appendices(monkeypatch):
    monkeypatch.setattr(pages, "appendices", dict)


@pytest.fixture
def mine(tmp_path):
    """A lesson as `run --exercises solutions` leaves it."""
    printed = new_output("stream", text="<i>printed</i>")
    cells = [new_markdown_cell("# Mine\n\n$x^2$"), new_code_cell("'<i>'", outputs=[printed])]
    for id in "bounds_guard", "grid_stride":
        cells += exercises.notebook_cells(id)
        cells[-2].outputs = [new_output("stream", text=f"{id}: the solution passed")]
        cells[-2].metadata.solution = "SECRET"
    secret = new_output("stream", text="SECRET")
    cells += [
        new_code_cell("lesson.exercises.solution('grid_stride')", outputs=[secret]),
        new_markdown_cell("Kept.\n\n## More (optional)\n\n```python\n# a comment\nEXTRA\n```"),
        new_markdown_cell("## Key points\n\nLast."),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "mine.ipynb")
    return tmp_path / "mine.ipynb"


@pytest.fixture
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no browser: `chromium` is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def test_slides_show_what_was_chosen_and_no_solution(mine, tmp_path):
    out = tmp_path / "new" / "talk.html"
    assert slides(mine, "--out", out, "--only", "grid_stride", "--skip", "Optional")[0] == 0
    deck = shown(out)
    for words in "my_grid_stride", "<i>printed</i>", "Kept.", "Last.":
        assert words in deck.text
    for words in "SECRET", "solution", "Hint", "bounds_guard", "EXTRA":
        assert words not in deck.text
    assert deck.select("math msup") and not deck.select("i")


def test_slides_replace_only_their_own_unchanged_file(mine, tmp_path):
    out = tmp_path / "talk.html"
    assert slides(mine, "--out", out)[0] == slides(mine, "--out", out)[0] == 0
    out.write_bytes(changed := out.read_bytes().replace(b"Last.", b"My words."))
    status, said = slides(mine, "--out", out)
    assert (status, out.read_bytes()) == (2, changed) and "left alone" in said


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--only=grid", "They have bounds_guard, grid_stride"),
        ("--skip=a comment", "no section"),
        ("--out=talk.pdf", "such as slides.html"),
    ],
)
def test_a_mistake_gets_a_sentence(mine, tmp_path, monkeypatch, option, words):
    monkeypatch.chdir(tmp_path)
    status, said = slides(mine, option)
    assert status == 2 and words in said
    assert list(tmp_path.iterdir()) == [mine]


def test_the_handout_typesets_formulas_and_nothing_else():
    prose = (
        r"$\frac{a}{b}$ and $$\text{<b>x</b>}$$ but `$y$`, $z^$, $w{$" + "\n\nIt costs $5 or $6."
    )
    page = handout(new_markdown_cell(prose), showing({"text/latex": r"$\sqrt{2}$"}))
    body = BeautifulSoup(page, "html.parser").main
    assert len(body.select("math")) == 3 and body.mfrac and body.msqrt and not body.b
    for words in "<b>x</b>", "$y$", "$z^$", "$w{$", "$5 or $6":
        assert words in body.text


@pytest.mark.slow
def test_wide_tables_scroll_on_a_phone(browser):
    table = "|" + "a_long_heading|" * 9 + "\n|" + "-|" * 9 + "\n|" + "1|" * 9
    html = f"<div><table><tr>{'<td>a_long_heading</td>' * 9}</tr></table></div>"
    cells = (
        new_markdown_cell(table),
        showing({"text/markdown": table}),
        showing({"text/html": html}),
    )
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.set_content(handout(*cells))
    for table in page.locator("table").all():
        table.hover(position={"x": 20, "y": 10})
        page.mouse.wheel(5000, 0)
        last = table.locator("td").last.element_handle()
        page.wait_for_function("c => c.getBoundingClientRect().right < 390", arg=last, timeout=9000)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_slides_fit_and_step_offline(browser, tmp_path):
    out = tmp_path / "talk.html"
    assert slides("exp", "--out", out)[0] == 0
    page, asked = browser.new_page(offline=True), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(out.as_uri())
    page.wait_for_selector(".reveal.ready")
    seen = []
    for _ in range(page.locator(".page").count()):
        fits, text = page.evaluate(
            """() => { const s = Reveal.getCurrentSlide();
            return [s.scrollHeight <= 720 && s.scrollWidth <= 1280, s.innerText] }"""
        )
        assert fits, text
        seen.append(text)
        page.keyboard.press("ArrowRight")
    assert len(set(seen)) > 20 and seen[-1].startswith("Key points")
    assert [url for url in asked if not url.startswith("data:")] == [out.as_uri()]
