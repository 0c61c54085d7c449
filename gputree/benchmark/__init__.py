"""Data, contenders and measurements behind `gputree bench`, `gputree check` and bench/."""
