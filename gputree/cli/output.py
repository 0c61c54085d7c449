"""Where results go: whole or not at all, and as text that nothing runs."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
HARMLESS = r"^([+-]|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$"
NEEDS_QUOTES = r'[",;\t\r\n]|^\s*$'


def note(text: str) -> None:
    """One line on stderr."""
    from gputree.export.wording import printable

    print(printable(re.sub(r"\s*\n\s*", " ", text.strip())), file=sys.stderr)


def check_destination(path: Path | None, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace data."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: the folder {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: permission denied.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is also an input, and would be lost. Write to another file.")


@contextmanager
def staged(path: Path | None) -> Iterator[Path]:
    """A scratch file that becomes `path`, or goes to stdout, only if the block succeeds."""
    is_file = path is not None and (path.is_file() or not path.exists())
    final = path.resolve() if path and is_file else None
    with tempfile.TemporaryDirectory(prefix=".gputree-", dir=final and final.parent) as folder:
        scratch = Path(folder, path.name if path else "output")
        yield scratch
        if final:
            if final.exists():
                shutil.copymode(final, scratch)
            scratch.replace(final)
        elif path:  # a pipe or a device
            with scratch.open("rb") as source, path.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        else:
            with scratch.open(encoding="utf-8", newline="") as text:
                shutil.copyfileobj(text, sys.stdout)


def write_tables(tables: Iterable[Any], path: Path | None) -> None:
    """Write Arrow tables with the same columns as one CSV file, or as Parquet by its suffix."""
    is_parquet = path is not None and path.suffix.lower() == ".parquet"
    with staged(path) as scratch:
        (_write_parquet if is_parquet else _write_csv)(iter(tables), scratch)


def _write_parquet(tables: Iterator[Any], path: Path) -> None:
    import pyarrow.parquet as pq

    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_csv(tables: Iterator[Any], path: Path) -> None:
    """Arrow's own writer would quote all text, and Python's would loop over the rows."""
    import pyarrow as pa
    import pyarrow.compute as pc

    with pa.output_stream(str(path)) as file:
        for number, table in enumerate(tables):
            if number == 0:
                header = ",".join(_cells(pa.array(table.column_names)).to_pylist())
                file.write(f"{header}\n".encode())
            if table.num_rows:
                lines = pc.binary_join_element_wise(*map(_cells, table.columns), ",")
                block = pa.ListArray.from_arrays([0, len(lines)], lines.combine_chunks())
                file.write(pc.binary_join(block, "\n")[0].as_buffer())
                file.write(b"\n")


def _cells(column: Any) -> Any:
    """A column as CSV cells, with an apostrophe before text that a spreadsheet would run."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text = column.cast(pa.string())
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        runs = pc.and_not(*(pc.match_substring_regex(text, each) for each in (FORMULA, HARMLESS)))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, NEEDS_QUOTES), quoted, text)
    return text.fill_null("")
