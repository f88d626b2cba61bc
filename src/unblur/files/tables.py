"""Tables of numbers as people type them and as spreadsheets, NumPy and MATLAB print them."""

import csv
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from unblur.core.arrays import Floats

_CHANNEL = re.compile(r"#\s*channel \d+\W*")
# A spreadsheet's errors, such as #N/A, are cells and start no comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|//|^\W*%|\s%\s*[^\W\d]")
_NUMERIC = re.compile(r"[-+]?(?:[.,]?\d[\d.,' ]*(?:e[-+]?\d+)?(?:/\d+| ?%)?|nan|inf)", re.I)
_WORD = re.compile(r"[^\W\d_]{2}")
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "\u200b": None})


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_tables(text: str) -> Floats:
    """(tables, rows, columns). A line such as "# channel 2" starts a further table."""
    blocks: list[dict[int, str]] = [{}]
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    for number, line in enumerate(text.splitlines(), 1):
        if _CHANNEL.fullmatch(line):
            blocks.append({})
        content = _COMMENT.split(line, maxsplit=1)[0]
        if re.search(r"[\w\[\]]", content):
            blocks[-1][number] = content
    # Points set off thousands only where spreadsheets separate values with something else.
    grouping = ".," if re.search("[;\t]", text) else ","
    tables = [table for block in blocks if (table := _numbers(_body(_rows(block)), grouping))]
    if not tables:
        raise ValueError("it holds no row of numbers")
    if len({(len(table), len(table[0])) for table in tables}) > 1:
        raise ValueError("its channels differ in size")
    return np.array(tables)


def _rows(lines: dict[int, str]) -> list[_Row]:
    whole = "\n".join(lines.values())
    if literal := re.fullmatch(r"[\w\s.=(]*\[([^\"]*)\][\s);]*", whole):
        # Nested brackets end Python's rows; semicolons and line ends, MATLAB's.
        pieces = re.split(r"\]" if "[" in literal[1] else r"[;\n]", literal[1])
        rows = [cells for piece in pieces if (cells := re.findall(r"[^\s,\[]+", piece))]
        return [_Row(number, cells) for number, cells in enumerate(rows, min(lines))]

    numeric = [re.sub(r'"[^"]*"', "0", line) for line in lines.values() if not _WORD.search(line)]
    sample = "\n".join(numeric) or whole
    # Semicolons and tabs come first because they leave the comma free to be a decimal mark.
    patterns = {";": r";.*\d", "|": r"\|", "\t": r"[\d%] *\t.*\d", " ": r"[\d.] +[-+.\d]", ",": ","}
    separator = next((s for s, pattern in patterns.items() if re.search(pattern, sample)), " ")
    if separator == "\t" and re.search(r"\d +(?!\d{3}\b)[-+.\d]", sample):
        separator = " "  # tabs and spaces mixed, and the spaces do not set off thousands
    if separator == " ":
        split = [re.findall(r"[^\s\";]+", line) for line in lines.values()]
        split = [[cell.rstrip(",") for cell in cells if cell != ","] for cells in split]
    else:
        split = [
            next(csv.reader([line.rstrip("; ")], delimiter=separator, skipinitialspace=True))
            for line in lines.values()
        ]
    rows = [[cell.strip() for cell in cells] for cells in split]
    if separator == "," and "." not in sample and '"' not in whole:
        _refuse_decimal_commas(lines)
    return [_Row(number, cells) for number, cells in zip(lines, rows, strict=True)]


def _refuse_decimal_commas(lines: dict[int, str]) -> None:
    """Where commas separate whole numbers, "0,25" may have been meant as one number."""
    rows = {number: line.strip() for number, line in lines.items() if not _WORD.search(line)}
    paired = all(re.fullmatch(r"0(,\d+)?(,\s*0,\d+)*", line) for line in rows.values())
    for number, line in rows.items():
        if (paired and "," in line) or re.search(r"\d,0\d|^0,\d+,\s", line):
            raise ValueError(
                f"line {number}: the commas in {line[:30]!r} may be decimal marks or separate "
                "values; use decimal points, or semicolons between the values"
            )


def _body(rows: list[_Row]) -> list[_Row]:
    """The rows without titles, column names, row numbers and empty margins."""
    full = [n for n, row in enumerate(rows) if _count(row) == len(_filled(row)) > 0]
    if not full:
        return [row for row in rows if _count(row)]
    width = len(_filled(rows[full[-1]]))
    above, below = rows[: full[0]], rows[full[-1] + 1 :]
    body = rows[full[0] : full[-1] + 1]
    body += [row for row in above + below if _is_data(row, width)]
    names = _filled(body[0])
    if len(body) > 1 and len(names) > 2 and _counts_up(names):
        fractions = any(not cell.isdigit() for row in body[1:] for cell in _filled(row))
        if fractions or len(names) < width:
            above, body = [body[0]], body[1:]
        elif len(names) > 4 and not all(_counts_up(_filled(row)) for row in body):
            raise ValueError(f"line {body[0].line} may number the columns; if so, delete it")

    length = max(len(row.cells) for row in body)
    used = [n for n in range(length) if any(any(row.cells[n : n + 1]) for row in body)]
    unnamed = bool(above) and len(_filled(above[-1])) == width - 1 > 0
    if unnamed and _counts_up([_filled(row)[0] for row in body]):
        used = used[1:]
    return [_Row(row.line, (row.cells + [""] * length)[used[0] : used[-1] + 1]) for row in body]


def _is_data(row: _Row, width: int) -> bool:
    """Whether a line with words in it is a row with a slip, rather than a title."""
    cells = _filled(row)
    if not cells or 2 * _count(row) < len(cells):
        return False
    return len(cells) == width or bool(_NUMERIC.fullmatch(cells[0]))


def _filled(row: _Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _count(row: _Row) -> int:
    return sum(bool(_NUMERIC.fullmatch(cell)) for cell in row.cells)


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _numbers(rows: list[_Row], grouping: str) -> list[list[float]]:
    for line, cells in rows:
        for column, cell in enumerate(cells, 1):
            if not cell:
                raise ValueError(f"line {line} lacks value {column} of {len(cells)}")
            if not _NUMERIC.fullmatch(cell):
                raise ValueError(f"line {line}: {cell[:30]!r} is not a number")
    mark = _decimal_mark(rows, grouping)
    return [[_number(cell, mark, line) for cell in cells] for line, cells in rows]


def _grouped(mark: str) -> re.Pattern[str]:
    """A whole number whose thousands are set off with `mark`."""
    return re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+")


def _decimal_mark(rows: list[_Row], grouping: str) -> str:
    """Point or comma, from the first value that can be read in one way only."""
    marked = [(line, cell) for line, cells in rows for cell in cells if re.search("[.,]", cell)]
    for _, cell in marked:
        marks = re.findall("[.,]", cell)
        if marks[-1] not in grouping or not _grouped(marks[-1]).fullmatch(cell):
            return str(marks[-1])
        if len(marks) > 1:
            return "," if marks[-1] == "." else "."
    # Every mark could set off thousands. That matters only beside values without one.
    if marked and any(cell.strip("0").isdigit() for row in rows for cell in row.cells):
        line, cell = marked[0]
        plain = re.sub("[.,]", "", cell)
        raise ValueError(
            f"line {line}: {cell} may be a decimal or {plain}; "
            "save it without marks between thousands, or with four decimals"
        )
    return "," if marked and "," in marked[0][1] else "."


def _number(cell: str, mark: str, line: int) -> float:
    top, _, bottom = cell.rstrip(" %").partition("/")
    whole, point, fraction = top.partition(mark)
    if _grouped(".,' ").fullmatch(whole):
        whole = re.sub("[.,' ]", "", whole)
    try:
        value = float(whole + "." * len(point) + fraction) / float(bottom or 1)
    except ValueError, ZeroDivisionError:
        raise ValueError(f"line {line}: {cell[:30]!r} is not a number like the others") from None
    return value / 100 if cell.endswith("%") else value
