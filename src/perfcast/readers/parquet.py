"""Parquet files, through pyarrow."""

import pandas as pd

from perfcast.readers.options import ReadOptions
from perfcast.readers.source import Source, check_shape, check_unpacked_size
from perfcast.readers.table import cell_text, typed_table
from perfcast.support.errors import PerfcastError, optional_import

SUFFIXES = (".parquet", ".pq")


def recognises(source: Source) -> bool:
    return source.content.startswith(b"PAR1\x15")


def read(source: Source, options: ReadOptions) -> pd.DataFrame:
    columns = _columns(source)
    if not any(columns.values()):
        raise source.error("found no runs. Give a table with a row per run.")
    return typed_table(source, options, list(columns), list(columns.values()), lambda row: f"row {row + 1}")


def _columns(source: Source) -> dict[str, list[str]]:
    arrow = optional_import("pyarrow", "parquet", f"Reading {source.name}")
    parquet = optional_import("pyarrow.parquet", "parquet", f"Reading {source.name}")
    try:
        file = parquet.ParquetFile(arrow.BufferReader(source.content))
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked_size(source, sum(group.total_byte_size for group in groups))
        table = file.read(use_threads=False).flatten()
        return {
            # pandas stores a row index that has no name under this one.
            name: _durations(column.to_pandas()) if arrow.types.is_duration(column.type) else _cells(column.to_pylist())
            for name, column in zip(table.column_names, table.columns, strict=True)
            if not name.startswith("__index_level_")
        }
    except PerfcastError:
        raise
    except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise source.error(f"cannot read it as Parquet ({error}). Write it again, or export it as CSV.") from error


def _cells(values: list[object]) -> list[str]:
    return [cell_text(value) for value in values]


def _durations(durations: "pd.Series[pd.Timedelta]") -> list[str]:
    return ["" if pd.isna(seconds) else f"{seconds} s" for seconds in durations.dt.total_seconds()]
