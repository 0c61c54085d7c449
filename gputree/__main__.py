"""`python -m gputree`."""

import sys

from gputree.cli import program

if __name__ == "__main__":
    sys.exit(program())
