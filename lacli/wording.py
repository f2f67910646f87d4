"""What messages, reports and pictures share in putting things into words."""

#: How many matrices a report names.
NAMED = 10


def matrices(count: int) -> str:
    return "1 matrix" if count == 1 else f"{count:,} matrices"


def matrices_are(count: int) -> str:
    return f"{matrices(count)} {'is' if count == 1 else 'are'}"


def index_text(index: list[int]) -> str:
    return f"[{','.join(map(str, index))}]" if index else "the only matrix"


def printable(text: str) -> str:
    """File names can hold control characters, which XML and terminals cannot."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
