"""The pipeline runs any `Program`: here one of three inputs that is no operation at all."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from lacli.arrays import Item
from lacli.formats import open_result
from lacli.operations import Caveats
from lacli.pipeline import Request, inputs, open_run
from lacli.pipeline.program import Program


class MultiplyAdd(Program):
    """A B + C, where one B serves the whole batch. It is its own solver."""

    name, dtype, batch = "multiply-add", np.dtype(float), (50,)
    device, granule, workspace_bytes, concurrency = "cpu", 1, 0, 1
    allocate, notices, host_steps = staticmethod(np.empty), list, list

    def __init__(self, _, stacks, only, dtype):
        self.options = {}
        self.operands = [SimpleNamespace(batch=s.shape[:-2], shape=s.shape[-2:]) for s in stacks]
        self.outputs = {"x": Item((2, 2), self.dtype), "info": Item((), np.dtype(np.int32))}

    def open_solver(self, device, threads):
        return self

    def solve(self, blocks, outputs, start):
        a, b, c = (items if index is None else items[index] for items, index in blocks)
        outputs["x"][...], outputs["info"][...] = a @ b + c, 0
        return Caveats()


def test_three_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inputs, "bind_program", MultiplyAdd)
    a, c = np.arange(400.0).reshape(2, 50, 2, 2)
    np.savez("in.npz", A=a, B=c[7], C=c)
    named = SimpleNamespace(inputs={"A": 2, "B": 2, "C": 2})
    request = Request(named, tuple(f"in.npz:{name}" for name in "ABC"), "out.npz")
    with open_run(replace(request, memory=2000)) as run:
        assert run.execute().matrices == 50
    with open_result("out.npz") as result:
        assert [origin.name for origin in result.provenance.inputs] == list("ABC")
        np.testing.assert_array_equal(result.arrays["x"].items((50,), 0, 50), a @ c[7] + c)
