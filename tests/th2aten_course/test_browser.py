"""A learner's first hour in a real browser: `th2aten lab`, a lesson, an exercise, the explorer.

Screenshots go to each test's tmp_path. To keep them, pass `--basetemp DIR`.
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from th2aten_check.bench import Recording
from th2aten_course import files
from th2aten_course.lesson import H100

api = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")
pytest.importorskip("jupyterlab", reason="the browser tests need JupyterLab")
expect = api.expect

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="no browser: `chromium` is not on PATH")

PATIENCE = 180  # seconds. Every wait is for a condition, so only a failure takes this long.
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # cells off the screen exist too
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A server on loopback, with settings of its own. Gives the address of a lesson."""
    home = tmp_path_factory.mktemp("lab")
    for name, values in SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    base, token = f"http://127.0.0.1:{port}", secrets.token_hex()
    variables = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
        "PYTHONPATH": os.pathsep.join([str(files.PACKAGE.parent), os.getenv("PYTHONPATH", "")]),
    }
    command = [sys.executable, "-m", "th2aten", "lab", home / "work", "--device", "cpu"]
    command += ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0"]
    command += ["--LabApp.extension_manager=readonly"]  # the default one asks a package index
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def answers(path, data=None):
        try:
            return direct.open(f"{base}/api/{path}?token={token}", data, timeout=10).close() is None
        except OSError:
            return False

    with (home / "log").open("wb") as log:
        server = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE
        while not answers("status"):
            assert server.poll() is None and time.monotonic() < deadline, (
                home / "log"
            ).read_bytes()
            time.sleep(0.2)
        yield lambda name: f"{base}/lab/workspaces/w{name}/tree/{name}.ipynb?token={token}"
    finally:
        if not answers("shutdown", b""):  # the server then stops its kernels, on any system
            server.terminate()
        server.wait(PATIENCE)


@pytest.fixture
def page(tmp_path):
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 1280, "height": 1200})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        yield page
        page.screenshot(path=tmp_path / "last.png")
        browser.close()


def cell_with(page, text):
    return page.locator(".jp-CodeCell").filter(has=page.locator(".cm-content", has_text=text))


def retype(page, cell, code):
    cell.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(code)


def open_and_run(page, address, until=None):
    """Run all of a lesson, or as far as the cell that holds the text `until`."""
    page.goto(address)
    expect(page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "idle")
    expect(page.locator(".jp-OutputArea-output")).to_have_count(0)
    parameters = page.locator(".jp-CodeCell").first
    lines = parameters.locator(".cm-line").all_inner_texts()
    retype(page, parameters, "\n".join(lines).replace("quick = False", "quick = True"))
    last = cell_with(page, until) if until else page.locator(".jp-CodeCell").last
    last.locator(".cm-content").click()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_role("menu").get_by_text("Run All Above Selected Cell", exact=True).click()
    page.keyboard.press("ControlOrMeta+Enter")
    last = last.locator(".jp-InputPrompt").filter(has_text=re.compile(r"\d"))
    errors = page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')
    expect(last.or_(errors).first).to_be_attached()
    assert errors.all_inner_texts() == []


@pytest.mark.slow
def test_run_a_lesson_and_answer_an_exercise(lab, page, tmp_path):
    open_and_run(page, lab("01_first_kernel"), until='check("first_elementwise"')
    expect(page.get_by_text("Kernels run on the CPU")).to_be_attached()
    page.locator(".jp-Notebook h1").click()
    page.screenshot(path=tmp_path / "lesson.png")

    check = cell_with(page, 'check("first_elementwise"').locator(".jp-OutputArea")
    expect(check).to_contain_text("not attempted")
    for shot, operation, verdict in [
        ("wrong", "y = x > 0 ? x : 0;", "is not right yet"),
        ("right", "y = x > 0 ? x : slope * x;", "passed all"),
    ]:
        kernel = f'ta.ElementwiseKernel("float32 x, float32 slope", "float32 y", "{operation}")'
        retype(page, cell_with(page, "my_first_elementwise ="), f"my_first_elementwise = {kernel}")
        page.keyboard.press("Shift+Enter")
        page.keyboard.press("Shift+Enter")
        expect(check).to_contain_text(verdict)
        check.scroll_into_view_if_needed()
        page.screenshot(path=tmp_path / f"exercise_{shot}.png")


@pytest.mark.slow
def test_the_explorer_follows_its_controls_and_takes_uploads(lab, page, tmp_path):
    open_and_run(page, lab("10_explorer"))
    explorer = page.locator(".widget-vbox")
    figure = explorer.locator("img:visible")

    def shot(name):
        explorer.evaluate("element => element.scrollIntoView()")
        page.screenshot(path=tmp_path / f"explorer_{name}.png")

    def upload(*paths):
        with page.expect_file_chooser() as chooser:
            explorer.get_by_role("button", name="Add recordings").click()
        chooser.value.set_files(paths)

    expect(explorer).to_contain_text("map_contiguous<4, Exp<float>")
    before = figure.get_attribute("src")
    explorer.get_by_label("layout").select_option("transposed")
    expect(explorer).to_contain_text("map_tiled<")
    expect(figure).not_to_have_attribute("src", before)
    shot("transposed")

    explorer.get_by_label("op", exact=True).select_option("geometric_")
    expect(explorer).to_contain_text("Geometric<float>")
    expect(explorer.get_by_label("layout").locator("option")).to_have_text(
        ["contiguous", "small p"]
    )
    explorer.get_by_role("tab", name="PTX").click()
    expect(explorer).to_contain_text(re.compile(r"\.entry|PTX comes from NVRTC"))
    shot("ptx")

    renamed = Recording.load(H100)
    renamed.hardware = "<b>A copy</b> for $5 or $6"
    renamed.save(tmp_path / "copy.json")
    (tmp_path / "cut.json").write_bytes(H100.read_bytes()[:500])
    upload(tmp_path / "copy.json")
    expect(explorer.get_by_role("table")).to_contain_text(renamed.hardware)
    expect(explorer.get_by_role("status")).to_contain_text("Added copy.json")
    upload(tmp_path / "copy.json")
    expect(explorer.get_by_role("status")).to_contain_text("copy.json was here already")
    upload(tmp_path / "cut.json")
    expect(explorer.get_by_role("alert")).to_contain_text(re.compile(r"cut\.json.*bad JSON"))
    expect(explorer.get_by_role("table")).to_contain_text(renamed.hardware)
    shot("uploads")


@pytest.mark.slow
def test_the_viewer_in_a_lesson_and_after_a_wrong_answer(lab, page, tmp_path):
    open_and_run(page, lab("11_cooperating_threads"), until='check("block_reverse"')
    view = cell_with(page, "sim.launches[0].view()").locator(".view")
    expect(view.get_by_role("status")).to_contain_text("Step 2 of 8")
    view.locator('[data-name="y"] [data-at="2"]').click()
    expect(view.get_by_role("region")).to_contain_text("Thread 2 of block 0 wrote y[0][2]")
    for key in "ArrowDown", "Escape", "Home":  # which JupyterLab would take for itself
        page.keyboard.press(key)
    expect(view.get_by_role("status")).to_contain_text("Step 1 of 8")
    view.screenshot(path=tmp_path / "light.png")

    racy = "s[t] = x[i]; x[i] = s[63 - t];"
    retype(
        page,
        cell_with(page, "my_block_reverse ="),
        "my_block_reverse = '__global__ void block_reverse(float* x) { __shared__ float s[64]; "
        f"int t = threadIdx.x, i = blockIdx.x * 64 + t; {racy} }}'",
    )
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("Shift+Enter")
    check = cell_with(page, 'check("block_reverse"')
    expect(check.locator('[data-name="threads"] .fault')).to_have_count(2)
    expect(check).to_contain_text("is not right yet")
    page.get_by_role("menuitem", name="Settings", exact=True).click()
    page.get_by_role("menu").get_by_text("Theme", exact=True).click()
    page.get_by_text("JupyterLab Dark", exact=True).click()
    expect(check.locator(".view")).to_have_css("color", "rgb(255, 255, 255)")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    check.screenshot(path=tmp_path / "dark.png")


@pytest.mark.slow
def test_the_simulators_report_and_plot(lab, page, tmp_path):
    open_and_run(page, lab("12_coalescing"), until="tiled.plot(")
    report = cell_with(page, "tiled = count(TILED)")
    expect(report.locator("table").first).to_contain_text("a 32-way bank conflict")
    report.screenshot(path=tmp_path / "report.png")
    plot = cell_with(page, "tiled.plot(")
    expect(plot.locator(".jp-OutputArea-output img")).to_be_visible()
    plot.screenshot(path=tmp_path / "plot.png")
