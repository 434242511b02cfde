"""Splitting of a sheet into blocks: one per table and, within a table, one per date frequency."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from ..errors import UserInputError
from .dates import get_frequency
from .sheets import (
    MAX_NON_DATA_ROWS,
    NO_TABLE_MESSAGE,
    SAMPLE_CELL_COUNT,
    VALUE_KINDS,
    Row,
    classify_cell,
)

_MAX_TABLES = 1000
_VALUE_START = re.compile(r"[-+−–($€£.,' ]{0,3}\d")
_YEAR = re.compile(r"(18|19|20)\d\d|2100")
_WORD_KINDS = ("word", "remark")


@dataclass(frozen=True)
class Block:
    kinds: dict[int, str]  # "number" or "date", for each column of values
    header: list[str]
    body: list[Row]
    skip_reasons: dict[int, str]  # by line number, why a row of `body` has no values
    frequency: str = ""  # set only if the table mixes frequencies
    _column_cache: dict[int, list[str]] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return len(self.body) - len(self.skip_reasons)

    def get_cells(self, column: int) -> list[str]:
        if column not in self._column_cache:
            self._column_cache[column] = [
                cells[column] if column < len(cells) and line not in self.skip_reasons else ""
                for line, cells in self.body
            ]
        return self._column_cache[column]


def find_blocks(rows: list[Row], uses_spaces: bool, first_line: int | None = None) -> list[Block]:
    """Return the blocks, default first. With `first_line`, read only the table at that line."""
    blocks: list[Block] = []
    for start, stop in pairwise([*_find_table_starts(rows), len(rows)]):
        if rows[stop - 1].line >= (first_line or 0) and not (first_line and blocks):
            table = _TableFinder(rows[start:stop], uses_spaces, first_line or 0).find_table()
            blocks += _split_frequencies(table) if table else []
    if not blocks:
        raise UserInputError(
            f"No data from line {first_line} on." if first_line else NO_TABLE_MESSAGE
        )
    tables = (
        b for b in blocks if b.row_count + bool(b.header or b.frequency) > 2 and len(b.kinds) > 1
    )
    blocks = [*tables] or blocks  # drop blocks that are only preamble settings
    max_row_count = max(block.row_count for block in blocks)
    candidates = [block for block in blocks if 2 * block.row_count >= max_row_count]
    named_blocks = (b for b in candidates if all(map(Row(0, b.header).get_cell, {0, *b.kinds})))
    default_block = next(named_blocks, candidates[0])
    return sorted(blocks, key=lambda block: block is not default_block)


def transpose_block(block: Block) -> list[Row]:
    """Return one row per value column, below a header built from the first text column."""
    names = [re.split(r" [(\[]", name)[0] if " " in name else name for name in block.header]
    columns = [*zip_longest(names, *(row.cells for row in block.body), fillvalue="")]
    columns = columns if names else [cells[1:] for cells in columns]
    label_indices = [index for index in range(min(block.kinds)) if any(columns[index])]
    return [Row(index + 1, [*columns[index]]) for index in [*label_indices[:1], *block.kinds]]


def _count_values(cells: list[str]) -> int:
    return sum(classify_cell(cell) in VALUE_KINDS for cell in cells[:30])


def _count_words(cells: list[str]) -> int:
    return len({cell for cell in cells if classify_cell(cell) in _WORD_KINDS})


def _find_table_starts(rows: list[Row]) -> list[int]:
    """Split at a new header or title, or at a gap after which the first column restarts."""
    data_indices = [
        index
        for index, row in enumerate(rows)
        if row.cells[0].lstrip("-")[:1].isdigit()
        or (any(map(_VALUE_START.match, row.cells)) and not row.is_comment)
    ]
    starts, first_position = [0], 0
    for position, (previous, index) in enumerate(pairwise(data_indices), 1):
        cells, gap = rows[index].cells, rows[index].line - rows[previous].line - 1
        if not gap:
            continue
        first_keys, next_keys = (
            [rows[i].cells[0] for i in data_indices[offset : offset + 2]]
            for offset in (first_position, position)
        )
        is_restart = (
            first_keys[0] == next_keys[0]
            and first_keys[0] != first_keys[1]
            and (first_keys == next_keys or not first_keys[0].strip("0.,"))
        )
        is_blank = index == previous + 1 and len(cells) == len(rows[previous].cells)
        if is_blank and (gap == 1 or not is_restart) and not _is_numeric_header(rows, index):
            continue
        header_rows = [
            row.cells for row in rows[starts[-1] : data_indices[first_position] + 1][-9:]
        ]
        gap_rows = [row.cells for row in rows[previous + 1 : index] if not row.is_comment]
        value_count = max(2, _count_values(cells))
        # In a table with row labels, a single text row is more likely a row with no values.
        has_header = (gap > 1 or not _count_words(cells[:1])) and any(
            value_count - (value_count > 2) <= _count_words(names) <= len(cells) + 1
            for names in gap_rows[-3:]
        )
        has_new_text = any(
            text not in header_rows and "page" not in text[0].lower() for text in gap_rows
        )
        widths = [
            _count_values(rows[i].cells) for i in data_indices[max(position - 3, 0) : position + 3]
        ]
        is_resized = len({*widths[:3]}) == len({*widths[3:]}) == 1 < len({*widths}) and gap > 1
        is_split = (
            (has_header and has_new_text)
            or is_resized
            or (is_restart and (gap > 1 or index > previous + 1))
        )
        if (is_split and position > first_position + 1) or _is_numeric_header(rows, index):
            starts, first_position = [*starts, previous + 1], position
        if len(starts) > _MAX_TABLES:
            raise UserInputError(f"The file has more than the limit of {_MAX_TABLES:,} tables.")
    return starts


def _split_frequencies(block: Block) -> list[Block]:
    """Return one block per frequency, largest first. Each skips the rows of the others."""
    sample = block.body[:: len(block.body) // 1000 + 1]
    for column in range(min(max(block.kinds), 20)):
        counts = Counter(filter(None, (get_frequency(row.get_cell(column)) for row in sample)))
        if len(counts) < 2 or 2 * counts.total() <= len(sample):
            continue
        frequencies, blocks = (
            [(row.line, get_frequency(row.get_cell(column))) for row in block.body],
            [],
        )
        for frequency, _ in counts.most_common():
            skip_reasons = {
                line: "another frequency"
                for line, other in frequencies
                if other not in ("", frequency)
            }
            kind = "number" if frequency == "years" else "date"
            kinds = {c: kind if c == column else old_kind for c, old_kind in block.kinds.items()}
            blocks.append(
                Block(kinds, block.header, block.body, block.skip_reasons | skip_reasons, frequency)
            )
        return blocks
    return [block]


class _TableFinder:
    """Detector that infers column types from sampled rows, then finds the header above them."""

    def __init__(self, rows: list[Row], uses_spaces: bool, first_line: int) -> None:
        self.rows, self.uses_spaces, self.first_line = rows, uses_spaces, first_line
        self.data_rows = [row for row in rows if row.line >= first_line and not row.is_comment]
        cell_rows = [row.cells for row in self.data_rows]
        stride = sum(map(len, cell_rows)) // SAMPLE_CELL_COUNT | 1  # odd, as rows may alternate
        sample = [[*map(classify_cell, cells)] for cells in cell_rows[::stride]]
        counts = [sum(kind in VALUE_KINDS for kind in kinds) for kinds in sample]
        min_count = 2 if max(counts, default=0) > 1 else 1
        sample = [kinds for kinds, count in zip(sample, counts, strict=True) if count >= min_count]
        self.full_width = _get_modal_width(sample)
        for kinds in sample if uses_spaces else ():
            while kinds[-1] in _WORD_KINDS:
                kinds.pop()
        self.width = _get_modal_width(sample)
        sample = [kinds for kinds in sample if len(kinds) == self.width or not uses_spaces]
        votes: defaultdict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for index, kinds in enumerate(sample):  # favour later rows, as settings come first
            for column, kind in enumerate(kinds):
                votes[column][kind] += 0.5 + (index + 0.5) / len(sample)
        best_kinds = {
            c: max(("word", *VALUE_KINDS), key=tally.__getitem__) for c, tally in votes.items()
        }
        self.kinds = {column: kind for column, kind in best_kinds.items() if kind != "word"}
        dense_columns = [
            c for c, kind in self.kinds.items() if 2 * votes[c][kind] > 0.99 * len(sample)
        ]
        self.main_columns = dense_columns if len(dense_columns) > 1 else [*self.kinds]

    def find_table(self) -> Block | None:
        rows, start = self.rows, self._find_first_row() if self.kinds else None
        if start is None:
            return None
        header_index = self._find_header(start)
        if not self.first_line and header_index is not None:
            start = next(
                i for i in range(header_index + 1, start + 1) if self._count_cells(rows[i])[0]
            )
        while (
            not self.first_line and header_index is None and start and self._is_clean(start - 1, 1)
        ):
            start -= 1
        header_cells = None if header_index is None else rows[header_index].cells
        first_line = rows[start].line
        body = [
            row for row in self.data_rows if row.line >= first_line and row.cells != header_cells
        ]
        while (
            body
            and not self._count_cells(body[-1])[0]
            and (self.uses_spaces or len(body[-1].cells) < 2)
        ):
            body.pop()
        aligned_rows = [*map(self._align_row, body)] if self.uses_spaces else body
        skip_reasons = {row.line: "wrong cell count" for row in aligned_rows if not row.cells}
        names = [] if header_index is None else self._get_names(header_index, body)
        return Block(self.kinds, names, aligned_rows, skip_reasons) if body else None

    def _count_cells(self, row: Row) -> tuple[int, int]:
        """Count the main columns whose cell matches their type, and those that mismatch."""
        pairs = [(row.get_cell(column), self.kinds[column]) for column in self.main_columns]
        matches = [
            classify_cell(cell) == kind or bool(_YEAR.fullmatch(cell))
            for cell, kind in pairs
            if classify_cell(cell)
        ]
        return sum(matches) * (not row.is_comment), matches.count(False)

    def _align_row(self, row: Row) -> Row:
        """Remove flags from a space-delimited row. Empty the row if its width is still wrong."""
        cells, extra_count = row.cells, len(row.cells) - self.width
        is_shifted = self.width - 1 in self.kinds and len(cells[-1]) > 4 and cells[-1].isalpha()
        if not self.uses_spaces or not (extra_count or is_shifted):
            return row
        if _count_words(cells[self.width :][:1]):
            return row
        is_flag = [i - 1 in self.kinds and len(c) < 3 and c.isalpha() for i, c in enumerate(cells)]
        value_cells = [cell for cell, flag in zip(cells, is_flag, strict=True) if not flag]
        return Row(
            row.line, value_cells if extra_count > 0 and len(value_cells) == self.width else []
        )

    def _is_clean(self, index: int, min_values: int) -> bool:
        value_count, other_count = self._count_cells(self._align_row(self.rows[index]))
        return value_count >= min_values and not other_count

    def _find_first_row(self) -> int | None:
        """Return the index of the first data row, ignoring isolated values in the preamble."""
        rows = self.rows
        if self.first_line:
            return sum(row.line < self.first_line for row in rows)
        for i in range(min(len(rows), 5 * MAX_NON_DATA_ROWS)):
            if self._is_clean(i, min(2, len(self.kinds))) and not _is_numeric_header(rows, i):
                if i + 1 == len(rows) or self._is_clean(i + 1, 1):
                    return i
                has_new_header = self._is_header(i + 1) and rows[i + 1].cells != rows[i - 1].cells
                if i and self._is_header(i - 1) and not has_new_header:
                    return i
        return next((i for i, row in enumerate(rows) if self._count_cells(row)[0]), None)

    def _find_header(self, start: int) -> int | None:
        """Return the nearest header's index, skipping incomplete rows and up to two notes."""
        note_count = 0
        for index in reversed(range(max(start - MAX_NON_DATA_ROWS, 0), start)):
            row = self.rows[index]
            if self._is_header(index):  # a key-value preamble resembles a two-column table
                is_setting = (
                    note_count or classify_cell(row.get_cell(1)) == "date" or row.get_cell(1)[60:]
                )
                is_key_value_list = index and self.width == 2 == len(self.rows[index - 1].cells)
                return None if is_setting and is_key_value_list else index
            if self._count_cells(row)[0]:
                note_count += 3 * (not self._align_row(row).cells)
            else:
                note_count += (self.uses_spaces or len(row.cells) < 3) and _count_words(
                    row.cells
                ) > 0
            if note_count > 2 or row.cells[0].endswith(":"):
                break
        has_header = self.first_line and start and self._count_cells(self.rows[start - 1])[1]
        return start - 1 if has_header else None

    def _get_names(self, index: int, body: list[Row]) -> list[str]:
        """Return one name per column, joining a row of units to the names above it."""
        names = self._strip_comment(index)
        upper_names = self._strip_comment(index - 1) if index and self._is_header(index - 1) else []
        units = [name for name in names if name]
        is_unit_row = all(name[0] in "([" for name in units) or len(set(units)) < len(units)
        upper_names = upper_names if len({*upper_names}) > 1 else []  # ignore a merged title
        if len(upper_names) >= len(names) and (is_unit_row or len(upper_names) == len(names) > 2):
            pairs = zip_longest(
                upper_names,
                (re.sub(r"^[(\[](.*)[)\]]$", r"\1", name) for name in names),
                fillvalue="",
            )
            names = [f"{a} ({b})" if a and b and a != b else a or b for a, b in pairs]
        labels = [row.get_cell(0) for row in body[:MAX_NON_DATA_ROWS]]
        has_row_numbers = labels in (
            [str(i + start) for i in range(len(labels))] for start in (0, 1)
        )
        if len(names) == self.width - 1 and names[0] and (has_row_numbers or 0 not in self.kinds):
            return ["", *names]  # R and pandas omit the header cell above the row labels
        return [] if self.uses_spaces and len(names) < self.width else names

    def _strip_comment(self, index: int) -> list[str]:
        cells = self.rows[index].cells
        first, *others = cells[self.uses_spaces and cells[0] == "#" and len(cells) > 1 :]
        return [re.sub(r"^# ?(?=\w)", "", first) if "#" in first else first, *others]

    def _is_header(self, index: int) -> bool:
        row = Row(0, self._strip_comment(index))
        name_count = sum(bool(classify_cell(cell)) for cell in row.cells)
        if name_count < (1 if not row.cells[0] and len(self.kinds) == 2 else 2) or row.cells[
            0
        ].endswith(":"):
            return False
        if self.uses_spaces and len(row.cells) not in (self.width - 1, self.width, self.full_width):
            return False
        value_count, other_count = self._count_cells(row)
        if value_count and other_count:  # channels or years after names, as in "axis,1,2"
            first, *others = map(row.get_cell, self.main_columns)
            numbers = [cell for cell in others if classify_cell(cell) == "number"]
            is_sequence = numbers == [str(n + 1) for n in range(len(numbers))] or _is_year_run(
                numbers
            )
            return bool(_count_words([first])) and (is_sequence or other_count > value_count + 1)
        return other_count > 0 or _is_numeric_header(self.rows, index)


def _get_modal_width(rows: list[list[str]]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def _is_year_run(cells: list[str]) -> bool:
    is_sorted = sorted(set(cells)) in (cells, cells[::-1])
    return len(cells) > 1 and is_sorted and all(map(_YEAR.fullmatch, cells))


def _is_numeric_header(rows: list[Row], row_index: int) -> bool:
    """Detect a header of column numbers (",0,1") or of years ("country,2020,2021")."""
    cells, next_row = rows[row_index].cells, rows[min(row_index + 1, len(rows) - 1)]
    if len(cells) < 3 or cells[0].lstrip("-")[:1].isdigit():
        return False
    if cells == ["", *map(str, range(len(cells) - 1))]:
        return next_row.cells[0] != ""
    columns = [index for index, cell in enumerate(cells) if classify_cell(cell) == "number"]
    has_years = 0 not in columns and _is_year_run([cells[index] for index in columns])
    return has_years and not all(_YEAR.fullmatch(next_row.get_cell(index)) for index in columns)
