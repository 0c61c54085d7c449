"""Number crunching on plain arrays. Nothing here imports `gputree`."""
