"""Reading of text tables and workbooks into numeric columns, with a default choice of x and y."""

import gc
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats
from ..errors import UserInputError
from ..regression.smoother import MAX_MAGNITUDE
from .columns import (
    Column,
    Question,
    build_unknown_date_column,
    join_date_fields,
    list_positions,
    parse_date_column,
    parse_numbers,
)
from .exclusions import find_missing_codes, find_totals
from .layout import Block, find_blocks, transpose_block
from .sheets import (
    MAX_COLUMNS,
    Sheet,
    check_row_count,
    classify_cell,
    decode_sheets,
    find_separator,
    split_sheet,
)

_PLACEHOLDER_NAME = re.compile(r"|#|Unnamed: \d+|\.\.\.\d+")


@dataclass(frozen=True, eq=False)
class PointTable:
    """The numeric and date columns of a table.

    Dates are days since 1 January 1970, and times are also in days.

    Attributes
    ----------
    names : tuple of str
        Name of each column.
    values : ndarray, shape (columns, rows)
        Parsed values before exclusions, with NaN where a cell has no value.
    default_columns : tuple of (int, int)
        Indices of the default x and y columns.
    lines : ndarray of int, shape (rows,)
        Line number of each row in the file, from 1.
    kinds : tuple of str
        Type of each column: "number", "date", "day" (a date without a year) or "time".
    missing : tuple of float
        Codes that denote a missing value.
    excluded_lines : frozenset of int
        Line numbers of the excluded rows; initially those of totals.
    questions : mapping of int to Question
        By index of an ambiguous column, the argument of `read_table` that resolves it.
    exclusion_reasons : mapping of int to str
        By line number, the reason for each total or skipped row.
    blocks : tuple of str
        Description of each block of the sheet.
    sheet : str
        Sheet name; empty for a text file.
    text : mapping of int to str
        By line number, the start of each line, for a preview.
    """

    names: tuple[str, ...]
    values: Floats
    default_columns: tuple[int, int]
    lines: NDArray[np.intp]
    kinds: tuple[str, ...]
    missing: tuple[float, ...] = ()
    excluded_lines: frozenset[int] = frozenset()
    questions: Mapping[int, Question] = field(default_factory=dict)
    exclusion_reasons: Mapping[int, str] = field(default_factory=dict)
    blocks: tuple[str, ...] = ()
    sheet: str = ""
    text: Mapping[int, str] = field(default_factory=dict)

    @property
    def columns(self) -> Floats:
        """The values, with NaN also for missing codes, excluded rows and ambiguous columns."""
        factors = [np.nan if index in self.questions else 1 for index in range(len(self.names))]
        return np.array([self.get_column(index) * factor for index, factor in enumerate(factors)])

    def get_column(self, index: int) -> Floats:
        """Return one column, with NaN for missing codes and excluded rows.

        Parameters
        ----------
        index : int
            Column index, from 0.

        Returns
        -------
        ndarray, shape (rows,)
        """
        values = self.values[index]
        codes = self.missing if self.kinds[index] == "number" else ()
        is_excluded = np.isin(values, codes) | np.isin(self.lines, list(self.excluded_lines))
        return np.where(is_excluded, np.nan, values)

    def points(self, x: int | None = None, y: int | None = None) -> tuple[Floats, Floats]:
        """Return two columns, omitting the rows in which either has no value.

        Parameters
        ----------
        x, y : int, optional
            Column indices, from 0. The defaults are `default_columns`.

        Returns
        -------
        x, y : ndarray, shape (n,)

        Raises
        ------
        UserInputError
            If either column is ambiguous, or no row has both values.
        """
        indices = [
            default
            if index is None
            else checks.validate_integer(name, index, 0, len(self.names) - 1)
            for name, index, default in zip("xy", (x, y), self.default_columns, strict=True)
        ]
        for message, argument, answers in (
            self.questions[i] for i in indices if i in self.questions
        ):
            options = (f"{argument}={value!r} ({label})" for value, label in answers.items())
            raise UserInputError(f"{message} Give {' or '.join(options) or argument}.")
        rows = self.find_complete_rows(*indices)
        return self.values[indices[0], rows], self.values[indices[1], rows]

    def find_complete_rows(self, x: int, y: int) -> NDArray[np.intp]:
        """Return the indices of the rows that have a value in both columns.

        Parameters
        ----------
        x, y : int
            Column indices, from 0.

        Returns
        -------
        ndarray of int, shape (n,)

        Raises
        ------
        UserInputError
            If there is no such row.
        """
        rows = np.flatnonzero(~np.isnan(self.get_column(x) + self.get_column(y)))
        if not len(rows):
            raise UserInputError(
                f"No row has values in both “{self.names[x]}” and “{self.names[y]}”."
            )
        return rows


@dataclass(frozen=True)
class ReadOptions:
    decimal: str | None = None
    first_line: int | None = None
    day_first: bool | str | None = None
    date_format: str = ""
    block: int = 0
    transposed: bool = False
    is_order_fixed: bool = False  # whether `decimal` leaves the columns' indices unchanged


def read_points(data: bytes, decimal: str | None = None, **options: Any) -> tuple[Floats, Floats]:
    r"""Read the default x and y columns of a table.

    Parameters
    ----------
    data, decimal, **options
        As in `read_table`.

    Returns
    -------
    x, y : ndarray, shape (n,)

    Raises
    ------
    UserInputError
        If no table is found, or if x or y is ambiguous. The message then names the argument that
        resolves the ambiguity.

    Examples
    --------
    >>> from gibbslab.core import read_points
    >>> x, y = read_points(b"x;y\n0;0,5\n1;1,5\n2;4\n")
    >>> x.tolist(), y.tolist()
    ([0.0, 1.0, 2.0], [0.5, 1.5, 4.0])
    """
    return read_table(data, decimal, **options).points()


def read_table(
    data: bytes,
    decimal: str | None = None,
    *,
    sheet: str | None = None,
    block: int = 0,
    transposed: bool = False,
    first_line: int | None = None,
    missing: Sequence[float] | None = None,
    day_first: bool | None = None,
    date_format: str = "",
) -> PointTable:
    r"""Read every numeric and date column from one block of a text file or workbook.

    Parameters
    ----------
    data : bytes
        Contents of a delimited text, .xlsx, .xls or .ods file of at most 50 MB.
    decimal : {".", ","}, optional
        Decimal mark for ambiguous numerals such as 1,234.
    sheet : str, optional
        Sheet name. Defaults to the first visible sheet with a table of three rows or more.
    block : int
        Index into the result's `blocks`.
    transposed : bool
        Read rows as columns, for a table of up to 1,000 rows.
    first_line : int, optional
        Line number of the first data row, from 1. Detected by default.
    missing : sequence of float, optional
        Codes that denote a missing value. Detected by default; `[]` disables them.
    day_first : bool, optional
        Whether the day precedes the month in dates such as 03/04/2020.
    date_format : str
        Format in `strptime` codes, plus %q (quarter) and %n (second year of a season). Separate
        several formats with "|". The format "number" keeps a column such as 202001 numeric.

    Returns
    -------
    PointTable

    Raises
    ------
    UserInputError
        If the file is unreadable, exceeds a size limit, or contains no table.

    Examples
    --------
    >>> from gibbslab.core import read_table
    >>> table = read_table(b"date,rain\n1970-01-02,3.5\n1970-01-03,0\n1970-01-04,1.5\n")
    >>> table.names, table.kinds
    (('date', 'rain'), ('date', 'number'))
    >>> table.columns.tolist()
    [[1.0, 2.0, 3.0], [3.5, 0.0, 1.5]]
    """
    if decimal is not None:
        checks.validate_choice("decimal", decimal, (".", ","))
    if first_line is not None:
        first_line = checks.validate_integer("first_line", first_line, 1)
    if day_first not in (None, True, False):
        raise UserInputError(f"day_first must be True or False, not {day_first!r}")
    if not isinstance(date_format, str):
        raise UserInputError(f"date_format must be text such as '%d/%m/%Y', not {date_format!r}")
    options = ReadOptions(decimal, first_line, day_first, date_format, block, transposed)
    table = read_sheets(decode_sheets(data), sheet, options)
    codes = np.ravel(table.missing if missing is None else missing).tolist()
    return replace(table, missing=tuple(checks.validate_number("missing", code) for code in codes))


def read_sheets(sheets: Mapping[str, Sheet], sheet: str | None, options: ReadOptions) -> PointTable:
    """Read `sheet`, or if it is None the first sheet with a table of three rows or more."""
    tables, errors = list[PointTable](), list[ValueError]()
    for name in sheets if sheet is None else [checks.validate_choice("sheet", sheet, sheets)]:
        was_gc_enabled = gc.isenabled()
        gc.disable()  # rows have no reference cycles, and collection takes 25% of the time
        try:
            tables.append(_read_sheet(name, sheets[name], options))
        except UserInputError as error:
            errors.append(UserInputError(f"Sheet “{name}”: {error}" if name else str(error)))
        finally:
            if was_gc_enabled:
                gc.enable()
        if tables and len(tables[-1].lines) >= 3:
            return tables[-1]
    if not tables:
        raise errors[0]
    return tables[0]


def _read_sheet(name: str, sheet: Sheet, options: ReadOptions) -> PointTable:
    separator = "" if isinstance(sheet, dict) else "\t" if name else find_separator(sheet)
    rows = split_sheet(sheet, separator)
    blocks = find_blocks(rows, separator == " ", None if options.transposed else options.first_line)
    block = blocks[checks.validate_integer("block", options.block, 0, len(blocks) - 1)]
    body_lines = {row.line for row in block.body}
    notes = (separator.join(row.cells) for row in rows if row.line not in body_lines)
    hidden_columns = sheet["hidden"] if isinstance(sheet, dict) and not options.transposed else []
    if options.transposed:
        if len(block.body) > MAX_COLUMNS:
            raise UserInputError(f"Only a table of up to {MAX_COLUMNS:,} rows can be transposed.")
        rows = transpose_block(block)
        block = find_blocks(rows, False, options.first_line)[0]
    elif separator == ",":
        _check_commas(block)
    columns, auxiliary_indices = _parse_columns(block, separator, options)
    numeric_values = [column.values for column in columns if column.kind == "number"]
    totals = {block.body[index].line: "a total" for index in find_totals(block, numeric_values)}
    check_row_count(block.row_count - len(totals))
    has_counter = _is_row_counter(columns[0], bool(block.header)) and 0 not in auxiliary_indices
    names = ["row number"] if has_counter else []
    for position, heading, *_ in columns[has_counter:]:
        names.append(
            heading
            if heading and heading not in names
            else f"{heading} column {position + 1}".strip()
        )
    table = PointTable(
        tuple(names),
        np.array([column.values for column in columns]),
        (0, 1),
        np.array([row.line for row in block.body]),
        tuple(column.kind for column in columns),
        find_missing_codes("\n".join(note[:500] for note in islice(notes, 2000)), numeric_values),
        frozenset(totals),
        {index: column.question for index, column in enumerate(columns) if column.question},
        totals | block.skip_reasons,
        tuple(map(_describe_block, blocks)),
        name,
        {row.line: "  ".join(row.cells[:12])[:100] for row in rows},
    )
    auxiliary_indices |= {
        index for index, column in enumerate(columns) if column.position in hidden_columns
    }
    auxiliary_indices |= {0} if has_counter else set()
    return replace(table, default_columns=_select_default_pair(table, columns, auxiliary_indices))


def _describe_block(block: Block) -> str:
    lines = [row.line for row in block.body if row.line not in block.skip_reasons] or [0]
    title = block.frequency.capitalize() or ", ".join(filter(None, block.header[:3]))[:40]
    return f"{title or 'Table'} (lines {lines[0]}–{lines[-1]})"


def _parse_columns(
    block: Block, separator: str, options: ReadOptions
) -> tuple[list[Column], set[int]]:
    """Return the columns, and the indices of those that are fields of a joined date."""
    formats = [fmt.strip() for fmt in options.date_format.split("|") if fmt.strip()]
    numeric_columns, ambiguous_positions = parse_numbers(block, separator, options.decimal)
    positions = sorted([*numeric_columns, *list_positions(block, "date")])
    primary_columns, date_columns = dict(numeric_columns), list[Column]()
    for position in range(max(block.kinds) + 2) if formats else positions:
        if not (column := parse_date_column(block, position, formats, options.day_first)):
            continue
        prev = date_columns[-1] if date_columns else column
        if column.position in numeric_columns:
            primary_columns[column.position] = column
        elif (prev.position + 1, column.kind) == (column.position, "time") and prev.kind != "time":
            values = np.floor(prev.values) + column.values % 1
            name, fmt = (
                f"{prev.name} {column.name}".strip(),
                prev.date_format or column.date_format,
            )
            date_columns[-1] = prev._replace(name=name, values=values, date_format=fmt)
        else:
            date_columns.append(column)
    # URLs store column indices, so the order is fixed: numbers, dates, option-dependent columns.
    columns = [*primary_columns.values(), *date_columns]
    if len(primary_columns) < 2:
        columns.sort(key=lambda column: column.position)
    elif options.is_order_fixed or not options.decimal:
        trailing_positions = ambiguous_positions - {
            *[*primary_columns][: 2 + _is_row_counter(columns[0], bool(block.header))]
        }
        columns.sort(
            key=lambda c: (c.position not in block.kinds, c.position in trailing_positions)
        )
    full_date, field_positions = join_date_fields(block, numeric_columns) or (None, [])
    columns += [full_date] if full_date else []
    if {*formats} - {"number"} and not any(column.date_format for column in columns):
        raise UserInputError(f"No column has dates in the format “{options.date_format}”.")
    if len(columns) < 2:
        columns.insert(0, build_unknown_date_column(block, columns))
    if overflow_columns := [
        c.position + 1 for c in columns if (np.abs(c.values) > MAX_MAGNITUDE).any()
    ]:
        raise UserInputError(
            f"Column {overflow_columns[0]} holds a number beyond the limit of ±{MAX_MAGNITUDE:g}."
        )
    for position, column in numeric_columns.items():  # a decimal year duplicates the date
        if (
            full_date
            and 0
            < np.nanmax(abs(column.values - 1970 - full_date.values / 365.25), initial=0)
            < 0.1
        ):
            field_positions.append(position)
    return columns, {
        i for i, c in enumerate(columns) if c.position in field_positions and c is not full_date
    }


def _select_default_pair(
    table: PointTable, columns: list[Column], auxiliary_indices: set[int]
) -> tuple[int, int]:
    """Select a leading date and the first numeric column, or the first two that vary."""
    valid_values = [
        values[~np.isnan(values)] for values in map(table.get_column, range(len(columns)))
    ]
    max_count = max(map(len, valid_values))

    def rank_column(index: int) -> tuple[bool, bool, int]:
        values, column = valid_values[index], columns[index]
        is_varying = len(values) and np.ptp(values) and (column.name or 2 * len(values) > max_count)
        return not is_varying, index in auxiliary_indices, column.position

    ranking = sorted(range(len(columns)), key=rank_column)
    candidates = [index for index in ranking if not any(rank_column(index)[:2])]
    numeric_indices = [index for index in candidates if columns[index].kind == "number"]
    date_indices = [index for index in candidates if index not in numeric_indices]
    non_sequences = [*dropwhile(lambda index: _is_sequence(valid_values[index]), candidates)]
    if date_indices and (len(numeric_indices) < 2 or non_sequences[:1] == date_indices[:1]):
        y_candidates = (
            [index for index in non_sequences if index in numeric_indices]
            or numeric_indices
            or ranking
        )
        return date_indices[0], next(index for index in y_candidates if index != date_indices[0])
    if len(numeric_indices) > 1:
        return numeric_indices[0], numeric_indices[1]
    x, y = sorted(sorted(ranking, key=lambda index: index in auxiliary_indices)[:2])
    return x, y


def _is_sequence(values: Floats) -> bool:
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _is_row_counter(column: Column, has_header: bool) -> bool:
    """Detect an unnamed column that counts from 0 or 1. Under a header, gaps are allowed."""
    values = column.values[~np.isnan(column.values)]
    if column.kind != "number" or not _PLACEHOLDER_NAME.fullmatch(column.name):
        return False
    is_years = ((values >= 1600) & (values <= 2100)).all()
    return not (is_years or (values % 1).any()) if has_header else _is_sequence(values)


def _check_commas(block: Block) -> None:
    """Reject a row with extra cells if two of them may be one number split at its comma."""
    sample = [row.cells for row in block.body[:: len(block.body) // 50 + 1]]
    width = sorted(map(len, sample))[len(sample) // 2]
    expected = len(block.header) or width
    long_rows = [
        r for r in block.body if len(r.cells) > expected and classify_cell(r.cells[-1]) == "number"
    ]
    # If every row has one extra cell and the table uses decimal points, only a name is missing.
    if all(len(row.cells) == width == expected + 1 for row in long_rows):
        has_points = any(
            re.fullmatch(r"[-+]?\d*\.\d.*", cell) for cells in sample for cell in cells
        )
        groups = (re.search(r"(^|,)-?\d{1,3},\d{3}\b", ",".join(row.cells)) for row in long_rows)
        long_rows = [] if has_points and not all(groups) else long_rows
    for line, cells in long_rows:
        if any(re.fullmatch(r"[-+]?\d+,\d+(\.\d+)?", f"{a},{b}") for a, b in pairwise(cells)):
            raise UserInputError(
                f"Line {line} has {len(cells)} cells for {expected} columns, so a comma may lie "
                "inside a number. Put such numbers in quotes, or save with semicolons."
            )
