"""The largest input that is accepted. Anything larger is refused before work starts."""

MAX_ROWS = 2**31 - 1  # row numbers are int32
MAX_COLUMNS = 2**20 - 1
MAX_CATEGORIES = 10_000_000  # in one column; float32 still holds every code
MAX_CLASSES = 10_000  # each node stores a share for every class
MAX_TARGET = 1e150  # its square must be finite


def check_shape(n_rows: int, n_columns: int) -> None:
    for count, what in (n_columns, "feature"), (n_rows, "sample"):
        if count == 0:
            raise ValueError(
                f"X is empty: it has 0 {what}(s) (shape=({n_rows}, {n_columns})) "
                "while a minimum of 1 is required."
            )
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {MAX_ROWS:,}. Use a sample.")
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
