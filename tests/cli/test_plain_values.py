"""The values that skip Typer's validation are those that it would have made."""

import pytest

from lacli.cli import app, factorize


@pytest.mark.parametrize(
    "words",
    [
        "svd a.npy o.h5",
        "svd a.npy o.h5 --keep 2 --full --only s --only u,vh --dtype float32 --threads 007",
        "eigh a.npy o.h5 --uplo upper --keep=-1 --min-rcond 1e-3 --select 1: --compress gzip",
        "eigh a.npy o.h5 --uplo sideways",
        "svd a.npy o.h5 --keep two",
        "svd a.npy",
    ],
)
def test_typer_alone_gives_the_same(cli, monkeypatch, words):
    requests = []

    def refuse(request, *_):
        requests.append(repr(request))
        raise SystemExit(0)

    monkeypatch.setattr(factorize, "_open", refuse)
    quick = cli(*words.split())
    monkeypatch.setattr(app, "accept_plain_values", lambda *_: None)
    plain = cli(*words.split())
    assert (quick.code, quick.stderr) == (plain.code, plain.stderr)
    assert quick.code or requests[0] == requests[1]
