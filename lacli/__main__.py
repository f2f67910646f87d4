"""`python -m lacli` is the `lacli` command."""

from lacli.cli import main

main()
