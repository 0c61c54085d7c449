"""Hand an export's text to the caller, or to a file."""

from os import PathLike
from pathlib import Path
from typing import TextIO

OutFile = str | PathLike[str] | TextIO | None


def deliver(text: str, out_file: OutFile) -> str | None:
    if out_file is None:
        return text
    if isinstance(out_file, str | PathLike):
        Path(out_file).write_text(text, encoding="utf-8")
    else:
        out_file.write(text)
    return None
