"""The packed form of fitted trees, and one step of a row down it.

A node is two 64-bit words, and siblings are adjacent:

    test    the threshold's bits. In a categorical split, the start (low half) and the number (high
            half) of its codes. In a leaf, a NaN whose low half is the leaf's number. Above that are
            its first most likely class, and PURE if it has no other.
    link    the left child (low half; a leaf points at itself), the column, and the flags below.
"""

from .primitives import Number, Vector, formula, from_bits, larger, select

LOW_HALF = 0xFFFFFFFF
COLUMN_SHIFT = 32
COLUMN_MASK = 0xFFFFFF
GAPS_RIGHT_SHIFT = 56
CATEGORICAL = 1 << 57
LEAF = 1 << 58
LEAF_TEST = 0x7FF8 << 48
LABEL_SHIFT = 32
LABEL_MASK = 0x7FFF
PURE = 1 << 47


@formula
def column_in(link: Number) -> Number:
    return (link >> COLUMN_SHIFT) & COLUMN_MASK


@formula
def label_in(test: Number) -> Number:
    return (test >> LABEL_SHIFT) & LABEL_MASK


@formula
def numeric_step(test: Number, link: Number, value: Number) -> Number:
    """The next node, with no branch. A leaf stays where it is."""
    gap_goes_right = (value != value) & (link >> GAPS_RIGHT_SHIFT) & 1
    return (link & LOW_HALF) + ((value > from_bits(test)) | gap_goes_right)


@formula
def is_listed(code: int, codes: Vector, start: int, count: int) -> bool:
    """Binary search among the `count` ascending codes from `start` on; `count` is at least 1."""
    while count > 1:
        half = count >> 1
        start += half if codes[start + half] <= code else 0
        count -= half
    return codes[start] == code


@formula
def step(test: int, link: int, value: float, codes: Vector) -> int:
    if link & CATEGORICAL:
        return (link & LOW_HALF) + 1 - is_listed(int(value), codes, test & LOW_HALF, test >> 32)
    return numeric_step(test, link, value)


@formula
def first_highest(shares: Vector, count: int) -> int:
    best, highest = 0, shares[0]
    for place in range(1, count):
        best = select(shares[place] > highest, place, best)
        highest = larger(shares[place], highest)
    return best
