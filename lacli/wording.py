"""What the reports and the pictures share in putting things into words."""

#: How many matrices a report names.
NAMED = 10


def printable(text: str) -> str:
    """File names can hold control characters, which XML and terminals cannot."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
