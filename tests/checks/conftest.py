import json

import pytest


@pytest.fixture
def report(cli):
    """The JSON object of a command, and its exit code."""

    def run(*arguments, **keywords):
        done = cli(*arguments, "--json", **keywords)
        assert done.code in (0, 1), done.stderr
        return json.loads(done.stdout, parse_constant=pytest.fail) | {"code": done.code}

    return run
