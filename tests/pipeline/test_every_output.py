"""Each kind of output, of a masked part of a pattern, through every tool that reads results."""

import json

import numpy as np
import pytest

A = np.random.default_rng(0).normal(size=(3, 5, 2, 3, 3))
MASK = np.random.default_rng(1).random((3, 4, 2)) < 0.7
#: OUTPUT, the options that it needs, and the library.
OUTPUTS = [
    ("{}.csv", [], "pyarrow"),
    ("{}.tsv", [], "pyarrow"),
    ("{}.parquet", [], "pyarrow"),
    ("{}.nc", [], "netCDF4"),
    ("{}.zarr", [], "zarr"),
    ("{}.nii.gz", ["--only", "pivots"], "nibabel"),
    ("{}/", ["--format", "nifti"], "nibabel"),
]


@pytest.mark.parametrize("is_formula", [False, True])
@pytest.mark.parametrize(("output", "options", "library"), OUTPUTS)
def test_the_tools_read_it(cli, tmp_path, monkeypatch, output, options, library, is_formula):
    pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    for k, each in enumerate(A):
        np.save(f"a{k}.npy", each)
    np.save("m.npy", MASK)

    def done(*words):
        finished = cli(*words)
        assert finished.code == 0, finished.stdout + finished.stderr
        return finished.stdout

    spec = "A=" * is_formula + "a?.npy[:,:0:-1]"
    command = (
        ["eval", "pivots = lu(A).pivots; t = trace(A) > 0; x = 1j * A"] if is_formula else ["lu"]
    )
    words, out = [*command, spec, "--mask", "m.npy"], output.format("out")
    strict = [] if "--only" in options and not is_formula else ["--strict"]
    done(*words, "plain.h5", *(options if "--only" in options else []))
    done(*words, out, *options)
    assert json.loads(done("check", out, "--json"))["masked"] == (~MASK).sum()
    done("verify", spec, out, *strict)
    done("diff", out, "plain.h5", "--rtol", "0", *strict)
    assert "pivots" in done("inspect", out)
    place = ",".join(map(str, np.argwhere(MASK)[-1]))
    shown = (done("show", f"{x}:pivots[{place}]", "--format", "tsv") for x in (out, "plain.h5"))
    assert len(set(shown)) == 1

    is_shard = not is_formula or output.endswith((".nc", ".zarr"))
    shards = [(output if is_shard else "{}.h5").format(k) for k in range(2)]
    for k, shard in enumerate(shards):
        done(*words, shard, "--shard", f"{k}/2", *options * (is_shard or "--only" in options))
    done("merge", *shards, merged := output.format("merged"), *options * ("--format" in options))
    done("diff", merged, out, "--rtol", "0", *strict)
