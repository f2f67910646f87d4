"""What messages, reports and pictures share in putting things into words."""

import re

#: How many matrices a report names.
NAMED = 10


def matrices(count: int) -> str:
    return "1 matrix" if count == 1 else f"{count:,} matrices"


def matrices_are(count: int) -> str:
    return f"{matrices(count)} {'is' if count == 1 else 'are'}"


def reduced_values(count: int) -> str:
    return f"{count:,} reduced value{'s' * (count > 1)}"


def index_text(index: list[int]) -> str:
    return f"[{','.join(map(str, index))}]" if index else "the only matrix"


def with_keywords(message: str) -> str:
    """Messages spell options as the command line does; in a call they are keywords."""
    return re.sub(r"--(?!dtype)([a-z][a-z-]*)", lambda x: f"`{x[1].replace('-', '_')}`", message)


def printable(text: str) -> str:
    """File names can hold control characters, which XML and terminals cannot."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
