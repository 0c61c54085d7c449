"""Names, values and conditions in the SQL of each engine, with no loss of precision."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from gputree.data.columns import NANOSECONDS
from gputree.data.schema import Feature
from gputree.data.sources import EXACT_INTEGERS
from gputree.export.conditions import Condition, Interval, Members
from gputree.export.wording import whole_value

SOURCE = "source"  # the table's alias: SQLite reads a bare unknown name as a string


class Postgres:
    """Also the base of the other dialects, which say only how they differ."""

    name = "PostgreSQL"
    greatest = "GREATEST"
    fence = " OFFSET 0"  # stops the planner from copying a subquery's terms to where they are used

    def quote(self, name: str) -> str:
        return '"' + _refuse_nul(name).replace('"', '""') + '"'

    def text(self, text: str) -> str:
        if "\\" in text:  # E'' means the same under either value of standard_conforming_strings
            return "E" + _quote_text(text.replace("\\", "\\\\"))
        return _quote_text(text)

    def real(self, number: float) -> str:
        # A bare 0.1 is a decimal, which would be compared in the precision of the column.
        return f"'{number!r}'::float8"

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        return self.real(value) if isinstance(value, float) else str(value).upper()

    def column(self, feature: Feature) -> str:
        """A column's value, which is NULL for every gap."""
        column = f"{SOURCE}.{self.quote(feature.name)}"
        examples = feature.categories[:1]
        if feature.kind == "category" and feature.unit:
            raise ValueError(
                f"Column {feature.name!r} holds times that were made categories, and SQL engines "
                "spell those differently. Fit on it as times, or as text."
            )
        if feature.kind == "boolean" or any(isinstance(value, bool) for value in examples):
            return f"CAST({column} AS INTEGER)"
        if any(isinstance(value, str) for value in examples):
            return f"CAST({column} AS TEXT)"
        if feature.unit:
            return self.time_column(feature, column)
        return self.number_column(feature, column)

    def number_column(self, feature: Feature, column: str) -> str:
        if _needs_integers(feature):
            return column
        return f"NULLIF({column}, 'NaN'::float8)"  # NaN would count as the largest number

    def time_column(self, feature: Feature, column: str) -> str:
        return column

    def time(self, feature: Feature, nanoseconds: int) -> str:
        if feature.kind == "duration":
            return f"INTERVAL '{nanoseconds // 1000} microseconds'"
        moment = _moment(nanoseconds)[:-3]
        return f"TIMESTAMPTZ '{moment}+00'" if feature.time_zone else f"TIMESTAMP '{moment}'"

    def bound(self, feature: Feature, threshold: float) -> str:
        if math.isinf(threshold):
            return self.real(threshold)
        is_coarse = feature.dtype in ("int64", "uint64") and abs(threshold) >= EXACT_INTEGERS
        if not feature.unit:
            is_whole = feature.offset or is_coarse
            return str(whole_value(feature, threshold)) if is_whole else self.real(threshold)
        # The fraction of a tick counts, since the table may have a finer unit than the fit had.
        ticks = whole_value(feature, threshold) + Fraction(threshold) % 1
        return self.time(feature, math.floor(ticks * NANOSECONDS[feature.unit]))

    def test(self, feature: Feature, condition: Condition) -> str:
        """True for the rows that meet `condition`, and false or NULL for the rest."""
        column = self.column(feature)
        if condition.has_no_value:
            return f"{column} IS NULL" if condition.gaps else "FALSE"
        if condition.has_every_value:
            return "TRUE" if condition.gaps else f"{column} IS NOT NULL"
        if isinstance(condition, Members):
            test = f"{column} {self._members(feature, condition)}"
        else:
            test = " AND ".join(f"{column} {part}" for part in self._bounds(feature, condition))
        return f"{test} OR {column} IS NULL" if condition.gaps else test

    def _members(self, feature: Feature, members: Members) -> str:
        values = [feature.categories[code] for code in sorted(members.codes)]
        listed = ", ".join(self.literal(int(v) if isinstance(v, bool) else v) for v in values)
        return f"{'NOT IN' if members.negated else 'IN'} ({listed})"

    def _bounds(self, feature: Feature, interval: Interval) -> list[str]:
        parts = [] if interval.low is None else [f"> {self.bound(feature, interval.low)}"]
        if interval.high < math.inf:
            parts.append(f"<= {self.bound(feature, interval.high)}")
        return parts


class DuckDB(Postgres):
    name = "DuckDB"
    fence = ""

    def text(self, text: str) -> str:
        return _quote_text(text)

    def time(self, feature: Feature, nanoseconds: int) -> str:
        if feature.kind == "duration":
            return f"to_microseconds({nanoseconds // 1000})"
        if feature.unit == "ns" and not feature.time_zone:
            return f"TIMESTAMP_NS '{_moment(nanoseconds)}'"
        return super().time(feature, nanoseconds)


class SQLite(Postgres):
    name = "SQLite"
    greatest = "MAX"
    fence = " LIMIT -1 OFFSET 0"

    def text(self, text: str) -> str:
        return _quote_text(text)

    def real(self, number: float) -> str:
        """SQLite may misread a decimal's last bit, so write an integer and powers of two."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        if abs(number) < 1e9 and (number * 64).is_integer():
            return repr(number)
        mantissa, exponent = math.frexp(number)
        whole, rest = divmod(abs(exponent - 53), 62)
        steps = [f" {'*' if exponent > 53 else '/'} {2**bits}" for bits in [62] * whole + [rest]]
        return f"(1.0 * {int(mantissa * 2**53)}{''.join(steps)} /* {number!r} */)"

    def number_column(self, feature: Feature, column: str) -> str:
        """A column may hold any type: the shell's .import leaves numbers as text and gaps as ''."""
        return f"NULLIF({column}, '') + 0"

    def time_column(self, feature: Feature, column: str) -> str:
        """Times are ISO 8601 text, and are compared as text: SQLite's functions round them."""
        if feature.kind == "duration":
            raise ValueError(
                f"Column {feature.name!r} holds durations, and SQLite has no type for them. "
                "Fit on it as a number, such as seconds."
            )
        if not feature.time_zone:
            return f"replace(NULLIF({column}, ''), 'T', ' ')"
        zone = f"ltrim(substr({column}, 20), '.0123456789')"
        fraction = f"replace(substr({column}, 20), {zone}, '')"
        return f"(datetime(substr({column}, 1, 19) || {zone}) || {fraction})"

    def time(self, feature: Feature, nanoseconds: int) -> str:
        return f"'{_moment(nanoseconds)}'"


DIALECTS = {"duckdb": DuckDB(), "postgres": Postgres(), "sqlite": SQLite()}


def _needs_integers(feature: Feature) -> bool:
    """Whether a trip through float64 would merge the column's values."""
    large = (isinstance(v, int) and abs(v) >= EXACT_INTEGERS for v in feature.categories)
    return feature.offset != 0 or any(large)


def _moment(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 10**9)
    return f"{np.datetime64(seconds, 's')}.{fraction:09}".replace("T", " ")


def _quote_text(text: str) -> str:
    return "'" + _refuse_nul(text).replace("'", "''") + "'"


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"{text!r} contains a NUL character, which SQL text cannot hold.")
    return text
