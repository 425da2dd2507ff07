"""Executed lessons as linked HTML pages that fetch nothing from the network."""

import re
from collections.abc import Collection
from html import escape
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from th2aten_course import files
from th2aten_course.cli import book
from th2aten_course.cli.execute import failure
from th2aten_course.cli.notebook import Notebook

INDEX = "index"
GLOSSARY = "docs/glossary.md"  # a wheel has it at the same place beside the lessons

_STYLE = """
body.jp-Notebook { padding: 0 !important }
main { max-width: 62rem; margin: 0 auto; padding: 0 1rem; --jp-content-font-size1: 16px }
.jp-InputPrompt, .jp-OutputPrompt { display: none !important }
.jp-InputArea-editor .highlight pre { white-space: pre-wrap; overflow-wrap: anywhere }
.jp-RenderedHTMLCommon :is(pre, code) { font-family: monospace !important; font-size: 13px }
.jp-RenderedMarkdown pre { margin: 0 0 1em !important; padding: .3em .8em !important;
  border-left: 3px solid #ccc; overflow-x: auto }
.jp-RenderedHTMLCommon :is(h1, h2, h3) code { font-size: .85em; background: none }
.course { font: 16px/1.6 system-ui, sans-serif; color: #222 }
.course a { color: #0b5fa5; text-decoration: none }
.course a:hover { text-decoration: underline }
.course li { margin: .5rem 0; list-style: none }
.course li p { margin: 0; color: #555; font-size: 15px }
.course.set-up summary { margin: 0 1rem; color: #555; font-size: 14px; cursor: pointer }
.jp-RenderedMarkdown table { font-size: 15px; margin-left: 0 }
.jp-RenderedMarkdown :is(td, th):not([style]) { text-align: left }
/* Whatever is wider than the screen scrolls in its own box. JupyterLab's boxes would clip it. */
.jp-OutputArea-child, .jp-OutputArea-output, .jp-InputArea, .jp-InputArea-editor,
.jp-RenderedMarkdown {
  display: block !important; width: auto !important }
.jp-OutputArea-output, .jp-RenderedMarkdown { overflow-x: auto !important }
.jp-RenderedHTMLCommon table { display: block; max-width: 100%; overflow-x: auto }
.jp-RenderedHTMLCommon :is(td, th) { max-width: none }
.jp-RenderedText pre { white-space: pre }
math[display=block] { overflow-x: auto; padding: .3em 0 }
.course ul { padding: 0 }
.course .failed, .course.failed { color: #b3261e }
nav.course { display: grid; grid-template-columns: 1fr auto 1fr; gap: 1.5rem; padding: 1rem .5rem }
nav.course > :last-child { text-align: right }
@media print { nav.course { display: none } }
"""

# nbconvert's page, without the scripts that it would load from elsewhere, and with the
# figures' descriptions, which it would drop.
_LESSON = """{% extends 'lab/index.html.j2' %}
{% block html_head_js %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block html_head_css %}<style>{{ resources.style | safe }}</style>{% endblock %}
{% block data_png scoped %}{% set about = output.metadata['image/png'] %}
<div class="jp-RenderedImage jp-OutputArea-output">
<img src="data:image/png;base64,{{ output.data['image/png'] | e }}" alt="{{ about.alt | e }}"
{%- if about.width %} width="{{ about.width | int }}"{% endif %}></div>
{% endblock %}
{% block data_latex scoped %}<div class="jp-RenderedHTMLCommon jp-OutputArea-output">
{{ output.data['text/latex'] | latex2html }}</div>{% endblock %}
{% block body_header %}{{ super() }}{{ resources.top | safe }}{% endblock %}
{% block body_footer %}{{ resources.bottom | safe }}{{ super() }}{% endblock %}
"""

_INDEX = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1.0">
<title>th2aten</title><style>{style}</style></head>
<body><main class="course">
<h1>th2aten</h1>
<p>How a PyTorch op is written, checked and made fast. These pages show one run of each lesson.
To change the code and do the exercises, open the lessons with <code>th2aten lab</code>.</p>
<ul>
{items}
</ul></main></body></html>"""


def appendices() -> dict[str, str]:
    """The Markdown of the pages that follow the lessons, by name."""
    paths = [*sorted(files.NOTEBOOKS.glob("[!.]*.md")), files.NOTEBOOKS.parent / GLOSSARY]
    return {path.stem: path.read_text(encoding="utf-8") for path in paths if path.is_file()}


def render(executed: dict[str, Notebook]) -> dict[str, str]:
    """One page for each executed lesson, the appendices and an index, by file name."""
    from nbformat.v4 import new_markdown_cell, new_notebook

    from th2aten_course.cli import formulas

    exporter = formulas.MathMLExporter(raw_template=_LESSON)
    lessons = {name: book.chapter(lesson) for name, lesson in executed.items()}
    for name, text in appendices().items():
        lessons[name] = new_notebook(cells=[new_markdown_cell(text)])
    names = list(lessons)
    titles = {name: _title(name, lessons[name]) for name in names}

    def link(name: str, text: str = "{}") -> str:
        return f'<a href="{quote(name)}.html">{text.format(escape(titles[name]))}</a>'

    pages, items = {}, []
    for at, name in enumerate(names):
        before = link(names[at - 1], "← {}") if at > 0 else ""
        after = link(names[at + 1], "{} →") if at + 1 < len(names) else ""
        glossary = f" · {link('glossary')}" if "glossary" in names else ""
        nav = (
            f'<nav class="course"><span>{before}</span>'
            f'<span><a href="{INDEX}.html">Contents</a>{glossary}</span><span>{after}</span></nav>'
        )
        failed = name in executed and failure(executed[name]) is not None
        warning = (
            '<p class="course failed">This run failed: see the error below.</p>' if failed else ""
        )
        resources = {"metadata": {"name": titles[name]}, "style": _STYLE + formulas.STYLE}
        page, _ = exporter.from_notebook_node(
            lessons[name], resources | {"top": nav + warning, "bottom": nav}
        )
        pages[f"{name}.html"] = _finish(page, name, [*names, INDEX])
        mark = ' <span class="failed">(failed)</span>' if failed else ""
        items.append(f"<li>{link(name)}{mark}{_sections(lessons[name])}</li>")
    pages[f"{INDEX}.html"] = _INDEX.format(style=_STYLE, items="\n".join(items))
    return pages


def _sections(lesson: Notebook) -> str:
    text = "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "markdown")
    headings = [h.replace("`", "") for h in re.findall(r"(?m)^## +(.+)", text) if h != "Key points"]
    return f"<p>{escape(' · '.join(headings))}</p>" if headings else ""


def _title(name: str, lesson: Notebook) -> str:
    for cell in lesson.cells:
        if cell.cell_type == "markdown" and (heading := re.search(r"(?m)^# +(.+)", cell.source)):
            return heading[1].replace("`", "").strip()
    return name


def _finish(page: str, name: str, names: Collection[str]) -> str:
    from bs4 import BeautifulSoup

    soup = BeautifulSoup(page, "html.parser")
    for link in soup.select("a[href]"):
        _relink(link, names)
    for code in soup.select(f".celltag_{book.SET_UP} > .jp-Cell-inputWrapper"):
        summary = soup.new_tag("summary")
        summary.string = "Imports and set-up"
        code.wrap(soup.new_tag("details", attrs={"class": "course set-up"})).insert(0, summary)
    if name == "glossary":  # its last column has the lessons' numbers
        by_number = {name.partition("_")[0]: name for name in names}
        for cell in soup.select("td:last-child"):
            words = re.split(r"(\d+)", cell.text)
            cell.clear()
            for word in words:
                cell.append(word)
                if word in by_number:
                    cell.contents[-1].wrap(soup.new_tag("a", href=f"{quote(by_number[word])}.html"))
    return str(soup)


def _relink(link: Any, names: Collection[str]) -> None:
    """Point a link to a lesson or an appendix at its page. One to any other file becomes text."""
    url = urlsplit(str(link["href"]))
    if url.scheme or url.netloc or not url.path:
        return
    name, _, suffix = unquote(url.path).rpartition("/")[2].rpartition(".")
    if name in names and suffix in ("ipynb", "html", "md"):
        link["href"] = url._replace(path=f"{quote(name)}.html").geturl()
    else:
        link.unwrap()
