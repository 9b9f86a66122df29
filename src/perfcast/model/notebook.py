"""A summary for a notebook's output cell."""

from html import escape

from perfcast.support.text import Line

CELL = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'


def as_html(lines: list[Line]) -> str:
    rows = (f"<tr><th {CELL}>{escape(heading)}</th><td {CELL}>{escape(text)}</td></tr>" for heading, text in lines)
    return without_mathematics(f"<table>{''.join(rows)}</table>")


def without_mathematics(html: str) -> str:
    """Jupyter typesets what stands between dollar signs, except within these classes."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
