"""nbconvert's HTML with LaTeX typeset as MathML, which a browser draws without any script."""

import re
from collections.abc import Iterator
from html import escape, unescape
from typing import Any
from xml.etree import ElementTree

from jinja2 import pass_context
from latex2mathml.converter import convert_to_element
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

# Brackets stretch only in a font made for formulas, and Chromium ignores `columnalign`.
STYLE = """
math { font-family: "Cambria Math", "STIX Two Math", "Latin Modern Math", "DejaVu Math TeX Gyre",
  math }
mtd[columnalign=left] { text-align: left; text-align: -webkit-left }
mtd[columnalign=right] { text-align: right; text-align: -webkit-right }
"""


def mathml(latex: str, display: str, typed: str) -> str:
    """The formula or, if it cannot be typeset, the text that was `typed`."""
    bare = re.sub(r"\\.", "", latex)
    if bare.count("{") != bare.count("}"):  # the library would drop a part without a word
        return escape(typed)
    latex = re.sub(r"\\(begin|end)\{aligned\}", r"\\\1{align*}", latex)
    try:
        formula = convert_to_element(latex, display=display)
    except Exception:  # the library's errors have no common base
        return escape(typed)
    # Its own serialiser would let the "<b>" of \text{<b>} through as a tag.
    for element in formula.iter():
        element.text = unescape(element.text or "")
        element.attrib.pop("href", None)
    return ElementTree.tostring(formula, encoding="unicode")


class _Renderer(IPythonRenderer):
    def inline_math(self, body: str) -> str:
        if body[:1].isdigit() and body[-1].isspace():  # "$5 or $6"
            return super().inline_math(body)
        return mathml(body, "inline", f"${body}$")

    def block_math(self, body: str) -> str:
        return mathml(body, "block", f"$${body}$$")

    def latex_environment(self, name: str, body: str) -> str:
        latex = rf"\begin{{{name}}}{body}\end{{{name}}}"
        return mathml(latex, "block", latex)


class MathMLExporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        renderer = _Renderer(escape=False, attachments=context.get("cell", {}).get("attachments"))
        return MarkdownWithMath(renderer=renderer).render(source)

    def default_filters(self) -> Iterator[tuple[str, Any]]:
        yield from super().default_filters()
        yield "latex2html", _latex_output


def _latex_output(text: str) -> str:
    """What IPython's `Math` and `Latex` show: formulas, perhaps with words between them."""
    return MarkdownWithMath(renderer=_Renderer(escape=True)).render(text)
