"""`launch.view()`: what it has to show, and the page in Chromium.

Screenshots go to each test's tmp_path. To keep them, pass `--basetemp DIR`.
"""

import shutil

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda.simulator.viewer import page as pages
from th2aten_cuda.simulator.viewer.excerpt import excerpt
from th2aten_cuda.simulator.viewer.scene import Scene

PRODUCT = """__global__ void product(float* y, const float* A, const float* B, int n, int swap) {
  __shared__ float a[8][8], b[8][8];  // </script><img src=x onerror="document.title = 'run'">
  int row = threadIdx.y, col = threadIdx.x, r = blockIdx.y * 8 + row, c = blockIdx.x * 8 + col;
  float sum = 0;
  for (int k = 0; k < n; k += 8) {
    a[row][col] = A[r * n + k + col];
    b[row][col] = B[(k + row) * n + c];
    __syncthreads();
    for (int i = 0; i < 8; i++) sum += a[row][i] * (swap ? b[col][i] : b[i][col]);
    __syncthreads();
  }
  y[r * n + c] = sum;
}"""
SMALL = """__global__ void small(float* y, float* x, int n, int which) {
  __shared__ float s[32];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  if (which == 0) {
    s[t] = x[i];
    for (int half = 4; half > 0; half /= 2) {
      __syncthreads();
      if (t < half) s[t] += s[t + half];
    }
    if (i < n) y[i] = s[t];
  }
  if (which == 1) { s[t] = x[i];
    y[i] = s[7 - t]; }
  if (which == 2) y[i] = x[i + 3];
  if (which == 3) y[t] = i;
  if (which == 4) y[i] = n / (t - 5);
  if (which == 5) y[i] = s[t];
  if (which == 6) y[i] = __shfl_xor_sync(0xff, x[i], 1);
  if (which == 7) for (int k = 0; k < n; k++) y[i] = y[i] * 0.999f + x[i];
  if (which == 8) {
    float sum;
    sum += 1;
    y[i] = sum; }
}"""


def simulated(code, name, grid, block, *arguments, faults="record"):
    with ta.simulate(faults) as sim:
        try:
            ta.RawKernel(code, name)(grid, block, arguments)
        except ta.KernelFault:
            assert faults == "raise"
    return sim.launches[-1]


def product(n=16, swap=1):
    a, b = torch.randn(2, n, n, generator=torch.Generator().manual_seed(0))
    grid, y = (n // 8, n // 8), torch.zeros(n, n)
    return simulated(PRODUCT, "product", grid, (8, 8), y, a, b, n, swap), a @ b


def small(which, blocks=2, n=16, threads=8, faults="record"):
    y, x = torch.zeros(blocks * threads), torch.arange(float(blocks * threads))
    return simulated(SMALL, "small", (blocks,), (threads,), y, x, n, which, faults=faults)


def test_threads_go_through_the_lines_together():
    data = excerpt(Scene(small(0, blocks=1).trace), 1)
    lines = [data["lines"][k][1] for k in data["steps"]["line"]]
    threads = [len(set(data["events"]["thread"][data["events"]["step"] == k])) for k in range(8)]
    assert lines == [5, 7, 8, 7, 8, 7, 8, 10]
    assert data["steps"]["barrier"] == [0, 1, 0, 1, 0, 1, 0, 0]
    assert threads[::2] == [8, 4, 2, 1]


@pytest.mark.parametrize("faults", ["raise", "record"])
@pytest.mark.parametrize(
    ("which", "element", "sides"),  # each side's block, thread and line
    [
        (1, "s[4]", [(0, 3, 13), (0, 4, 12)]),
        (2, "x[16]", [(1, 5, 14)]),
        (3, "y[0]", [(0, 0, 15), (1, 0, 15)]),
        (4, None, [(0, 5, 16)]),
        (5, "s[0]", [(0, 0, 17)]),
        (8, None, [(0, 0, 21)]),
    ],
)
def test_it_opens_at_the_fault(which, element, sides, faults):
    scene = Scene(small(which, faults=faults).trace)
    events = scene.events[scene.sides]
    lines = [scene.rerun.places[site][1] for site in events["site"]]
    assert list(zip(events["block"], events["thread"], lines, strict=True)) == sides
    assert scene.opening == scene.sides[-1]
    assert element == (
        scene.selected and scene.arrays[scene.selected[0]].element(scene.selected[1])
    )
    assert repr(pages.View(scene)).count("stopped") == (faults == "raise" and which not in (5, 8))


def test_it_finds_what_is_wrong_or_missing_in_any_block():
    launch = small(0, blocks=100, n=797)
    assert "No thread wrote y[797]. Never written: 3 of 800" in repr(launch.view())
    launch, right = product(48, swap=0)
    assert "should be" not in repr(launch.view(right))
    right[41, 9] += 0.01
    assert "y[41][9] is" in (text := repr(launch.view({"y": right.numpy()})))
    assert "Wrong: 1 of 2,304" in text and "shows block (1, 5)" in text
    assert "shows block (2, 0)" in repr(launch.view(right, block=2))


def test_a_long_launch_stays_small():
    view = small(7, blocks=1, n=300, threads=256).view()
    assert "There is room for" in repr(view)
    assert len(view._repr_html_()) + len(view._repr_png_()[0]) * 4 / 3 < 300_000


def test_a_launch_that_touches_nothing_has_a_view_too():
    assert "Never written: 16 of 16" in repr(small(-1).view())


def test_bad_requests_get_plain_answers(tmp_path):
    launch = small(0)
    for error, words, call in [
        (ValueError, r"shape \(3,\)", lambda: launch.view(np.zeros(3))),
        (ValueError, "no argument 'z'", lambda: launch.view({"z": 0})),
        (ValueError, "2 outputs", lambda: small(-1).view(0)),
        (TypeError, "must hold numbers", lambda: launch.view("y")),
        (IndexError, "no block 2", lambda: launch.view(block=2)),
        (ValueError, "must end in", lambda: launch.view().save(tmp_path / "lesson.ipynb")),
    ]:
        with pytest.raises(error, match=words):
            call()


# In a browser

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@pytest.fixture(scope="module")
def api():
    if not BROWSER:
        pytest.skip("no browser: `chromium` is not on PATH")
    return pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")


@pytest.fixture(scope="module")
def browser(api):
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a view with no network, and fails on any error of its script."""
    errors = []

    def opened(view, width=1000, **options):
        view.save(tmp_path / "view.html")
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "view.html").as_uri())
        page.locator(".view" if options.get("java_script_enabled", True) else "img").wait_for()
        return page

    yield opened
    assert not errors


def cell(page, array, offset):
    return page.locator(f'[data-name="{array}"] [data-at="{offset}"]')


def marked(page, array, mark):
    cells = page.locator(f'[data-name="{array}"] .cell.{mark}')
    return cells.evaluate_all("cells => cells.map(cell => +cell.dataset.at)")


@pytest.mark.slow
def test_swapped_indices_show_as_a_row_where_a_column_should_be(show, tmp_path):
    for swap, reads in (0, list(range(3, 64, 8))), (1, list(range(24, 32))):
        launch, right = product(swap=swap)
        page = show(launch.view(right))
        assert marked(page, "y", "selected") == [0] * swap
        cell(page, "y", 16 + 3).click()
        assert marked(page, "a", "read") == list(range(8, 16))
        assert marked(page, "b", "read") == reads
    assert page.locator(".cited").inner_text().count("b[col][i]") == 1
    page.screenshot(path=tmp_path / "swapped.png")

    page.get_by_role("button", name="b[3][2] =").click()  # and where did that come from?
    assert "Thread (2, 3) of block (0, 0) wrote b[3][2]" in page.locator(".detail").inner_text()
    assert marked(page, "B", "read") == [3 * 16 + 2]
    page.keyboard.press("Backspace")
    assert marked(page, "y", "selected") == [19]
    assert "onerror" in page.locator(".source").inner_text() and page.title() == "product"


@pytest.mark.slow
def test_stepping_by_keyboard_shows_the_values_of_each_moment(show):
    page = show(small(0, n=13).view())

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator('[data-name="s"] .cell').all_inner_texts()[:4]

    assert after("Tab") == ["0", "1", "2", "3"]
    assert after("ArrowRight", "ArrowRight") == ["4", "6", "8", "10"]
    assert marked(page, "threads", "write") == [0, 1, 2, 3]
    assert after("Shift+ArrowRight", "Shift+ArrowRight") == ["12", "16", "8", "10"]
    assert "a barrier" in page.get_by_role("status").inner_text()
    assert after("Shift+ArrowLeft") == ["4", "6", "8", "10"]
    assert after("End") == ["92", "48", "24", "26"]
    assert marked(page, "y", "missed") == [13, 14, 15]
    page.locator('[data-name="threads"] .scroll').focus()
    after("ArrowRight", "ArrowRight")
    assert marked(page, "s", "ever-read") == [1, 3, 5] and marked(page, "y", "write") == [9]


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_race_has_two_sides_on_a_phone(show, theme, tmp_path):
    page = show(small(1).view(), width=360, color_scheme=theme)
    assert (marked(page, "s", "fault"), marked(page, "threads", "fault")) == ([4], [3, 4])
    assert page.locator(".source .fault i").all_inner_texts() == ["12", "13"]
    page.get_by_role("button", name="Show thread 3").click()
    assert "read s[4] = nan" in page.locator(".detail").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.screenshot(path=tmp_path / "race.png", full_page=True)


@pytest.mark.slow
def test_every_kind_of_launch_can_be_walked_through(show):
    for launch in [*map(small, (-1, 2, 3, 4)), small(7, blocks=1, n=300, threads=256)]:
        page = show(launch.view())
        for button in page.locator(".finding button").all():
            button.click()
        for name in "x", "y", "threads":
            cell(page, name, 1).click()
            assert marked(page, name, "selected") == [1]
        for key in "End", "Shift+ArrowLeft", "Escape", "Home":
            page.keyboard.press(key)
    page = show(small(6).view())
    page.get_by_title("One line on").click()
    assert page.locator(".lanes line").count() == 8


@pytest.mark.slow
def test_without_scripts_it_is_a_picture(show):
    picture = show(small(1).view(), java_script_enabled=False).locator("img")
    assert picture.bounding_box()["height"] > 200 and "Race in" in picture.get_attribute("alt")
