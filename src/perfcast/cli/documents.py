"""A table with its caption, as Markdown or LaTeX that needs no editing and no package."""

import re
import unicodedata

from perfcast.support.sheet import Sheet, cell_text

ROWS_ON_A_PAGE = 36  # LaTeX never breaks a table, and would let a longer one run off the page
WIDEST_IN_FOOTNOTE_SIZE = 100  # characters, which fill a page between margins of an inch

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "`": r"\`{}"}
_LATEX |= {
    sign: rf"\text{name}{{}}"
    for sign, name in zip("\\~^<>|", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar"], strict=True)
}
# pdflatex knows Greek only as mathematics.
_LATEX |= {
    sign: rf"\ensuremath{{\{name}}}"
    for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for plain in [unicodedata.name(sign).split()[-1].lower().replace("lamda", "lambda")]
    for name in [plain if sign.islower() else plain.capitalize()]
}


def markdown(sheet: Sheet, caption: str, footer: list[str] | None = None) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SIGNS.sub(r"\\\g<0>", text)

    head, *rows = ([escaped(cell) for cell in row] for row in sheet.rows)
    rule = ["---:" if column.is_number else "---" for column in sheet.columns]
    total = [[cell and f"**{escaped(cell)}**" for cell in footer]] if footer else []
    lines = [f"| {' | '.join(row)} |" for row in (head, rule, *rows, *total)]
    return "\n".join([f"Table: {escaped(cell_text(caption))}", "", *lines])


def latex(sheet: Sheet, caption: str, footer: list[str] | None = None) -> str:
    escapes = str.maketrans(_LATEX)
    head, *rows = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in sheet.rows)
    total = [" & ".join(cell and rf"\textbf{{{cell.translate(escapes)}}}" for cell in footer or []) + r" \\", r"\hline"]
    alignment = "".join("r" if column.is_number else "l" for column in sheet.columns)
    width = sum(max(map(len, cells)) + 2 for cells in zip(*sheet.rows, strict=True))
    size, lines = "footnotesize" if width <= WIDEST_IN_FOOTNOTE_SIZE else "scriptsize", []
    for start in range(0, len(rows), ROWS_ON_A_PAGE):
        lines += [
            r"\begin{table}[htbp]",
            rf"\caption{{{'Continued.' if start else cell_text(caption).translate(escapes)}}}",
            rf"\medskip\{size}\setlength{{\tabcolsep}}{{4pt}}",
            r"\makebox[\linewidth]{%",  # a table that is wider than the text is still centred
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\hline", head, r"\hline", *rows[start : start + ROWS_ON_A_PAGE], r"\hline"),
            *(total if footer and start + ROWS_ON_A_PAGE >= len(rows) else []),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines)
