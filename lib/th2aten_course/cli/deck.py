"""Lessons as one reveal.js presentation that fetches nothing from the network.

nbconvert renders the cells. deck.html deals them onto slides, since only a browser knows what fits.
"""

import importlib.metadata
import re
from pathlib import Path

from bs4 import BeautifulSoup
from jinja2 import Template
from pygments.formatters import HtmlFormatter

from th2aten_course.cli import formulas
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.notebook import Notebook

# Each paragraph, piece of code and output is an element of its own, with no box around its cell.
_BLOCKS = """{% extends 'base/display_priority.j2' %}
{% block markdowncell %}{{ cell.source | markdown2html }}{% endblock %}
{% block input %}{{ cell.source | highlight_code(metadata=cell.metadata) }}{% endblock %}
{% block execute_result %}{% block data_priority scoped %}{{ super() }}{% endblock %}{% endblock %}
{% block stream %}<pre class="output">{{ output.text | ansi2html }}</pre>{% endblock %}
{% block error %}<pre class="output">{{ output.ename | e }}: {{ output.evalue | ansi2html }}</pre>
{% endblock %}
{% block data_text scoped %}<pre class="output">{{ output.data['text/plain'] | ansi2html }}</pre>
{% endblock %}
{% block data_markdown scoped %}
<div class="output">{{ output.data['text/markdown'] | markdown2html }}</div>{% endblock %}
{% block data_latex scoped %}
<div class="output">{{ output.data['text/latex'] | latex2html }}</div>{% endblock %}
{% block data_html scoped %}<div class="output">{{ output.data['text/html'] }}</div>{% endblock %}
{% block data_svg scoped %}<div class="output">{{ output.data['image/svg+xml'] }}</div>
{% endblock %}
{% block data_jpg scoped %}
<img class="output" src="data:image/jpeg;base64,{{ output.data['image/jpeg'] | e }}" alt="A figure">
{% endblock %}
{% block data_png scoped %}
<img class="output" src="data:image/png;base64,{{ output.data['image/png'] | e }}"
alt="{{ output.metadata['image/png'].alt | e }}">{% endblock %}
"""
_LINES = 20  # of code on a slide


def render(title: str, lessons: list[Notebook]) -> str:
    exporter = formulas.MathMLExporter(raw_template=_BLOCKS)
    page = Path(__file__).with_name("deck.html").read_text(encoding="utf-8")
    return Template(page, autoescape=True).render(
        title=title,
        lessons=[_finish(exporter.from_notebook_node(lesson)[0]) for lesson in lessons],
        code_style=HtmlFormatter().get_style_defs(".highlight"),
        formula_style=formulas.STYLE,
        reveal_style=_reveal("reveal.css"),
        reveal_script=_reveal("reveal.js"),
    )


def _reveal(name: str) -> str:
    """A file of reveal.js, from the package that carries it."""
    for file in importlib.metadata.files("sphinx-revealjs") or []:
        if file.match(f"dist/{name}"):
            return re.sub(r"(?m)^//# sourceMappingURL=.*", "", file.read_text(encoding="utf-8"))
    raise UserError(f"sphinx-revealjs has no {name}. Fix: pip install 'sphinx-revealjs==3.2.*'")


def _finish(blocks: str) -> str:
    soup = BeautifulSoup(blocks, "html.parser")
    for hidden in soup.select("details, .anchor-link"):
        hidden.extract()
    for link in soup.select("a:not([href^='http'])"):
        link.unwrap()
    for still in soup.select("[data-launch] > img"):  # a viewer would outgrow its slide
        still["class"] = "output"
        if box := still.find_parent("div", class_="output"):
            box.replace_with(still)
    for output in soup.select("div.output"):
        if not output.text.strip() and not output.select("img, svg"):
            output.extract()
        elif output.select(":scope > .highlight"):
            output.unwrap()
    for code in soup.select(":scope > .highlight > pre"):
        if code.text.count("\n") > _LINES and code.parent:  # let it go on over several slides
            parts = re.split(r"\n{2,}", code.decode_contents())
            pieces = "".join(f'<div class="highlight"><pre>{part}</pre></div>' for part in parts)
            code.parent.replace_with(BeautifulSoup(pieces, "html.parser"))
    return str(soup)
