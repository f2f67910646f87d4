"""A trial is one call of lacli: a stack from one family, with its options and its route."""

import ast
import os
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pytest
from kernel_routes import CUDA_ROUTES, take_route, take_threaded_route

import lacli
from lacli.operations import OPERATIONS, bind

LANES = ("narrow", "wide")
ROUTES = {"cpu": (*LANES, *LANES, "lapack", "lapack", "threaded"), "cuda": tuple(CUDA_ROUTES)}


@dataclass(frozen=True)
class Trial:
    name: str
    #: Stacks with one batch axis.
    inputs: tuple
    options: dict
    route: str = "narrow"
    #: A cap: a machine that lacks this instruction set takes its best.
    isa: str = "avx512"
    #: The arrays to ask for, or None for all.
    only: tuple | None = None
    #: Whether each A serves two second inputs, the first of which is a decoy.
    broadcast: bool = False
    family: str = ""

    def __len__(self):
        return len(self.inputs[0])

    def __str__(self):
        shapes = " and ".join("×".join(map(str, x.shape[1:])) for x in self.inputs)
        options = {key: value for key, value in self.options.items() if value is not None}
        options |= {"only": ",".join(self.only)} if self.only else {}
        words = [f"{key}={value}" for key, value in options.items() if value is not False]
        words += ["broadcast"] * self.broadcast
        return " ".join([self.name, self.inputs[0].dtype.name, shapes, *words, "on", self.label])

    @property
    def label(self):
        return self.route if self.route in CUDA_ROUTES else f"{self.route}/{self.isa}"

    @property
    def method(self):
        """The name of this operation's function among the judges and the references."""
        return self.name.replace("-", "_")

    @property
    def dtype(self):
        """The dtype that is computed in."""
        at_least = np.complex64 if self.options.get("complex") else np.float32
        return np.result_type(self.inputs[0], at_least)

    @property
    def order(self):
        return max(self.inputs[0].shape[1:])

    @property
    def operation(self):
        if self.name == "eigh-metric":
            return OPERATIONS["eigh"](metric=True, **self.options)
        return OPERATIONS[self.name](**self.options)

    def offered(self):
        """The names of all the arrays that can be asked for."""
        operands = bind(self.operation, self.inputs).operands
        return tuple(self.operation.outputs(*(operand.shape for operand in operands)))

    def part(self, places):
        return replace(self, inputs=tuple(x[places] for x in self.inputs))

    @contextmanager
    def on_its_route(self):
        """Sends lacli's calls along the route. Warnings of singular matrices are expected."""
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            if self.route == "threaded":
                take_threaded_route(patch)
            else:
                take_route(self.route, patch)
            patch.setitem(os.environ, "LACLI_ISA", self.isa)
            yield

    def call(self, threads=1):
        """A function without arguments that makes the call, and nothing else that takes time."""
        inputs, options = list(self.inputs), dict(self.options)
        if self.broadcast:
            inputs = [inputs[0][:, None], np.stack([inputs[1] / 2, inputs[1]], axis=1)]
        if self.name == "eigh-metric":
            options["metric"] = inputs.pop()
        options["only"] = self.only or self.offered()
        function = getattr(lacli, self.operation.name.replace("-", "_"))
        return lambda: function(*inputs, threads=threads, **options)

    def run(self):
        """lacli's arrays by name, with `info`."""
        with self.on_its_route():
            arrays = vars(self.call(threads=2 if self.route == "threaded" else 1)())
        return {key: x[:, 1] if self.broadcast else x for key, x in arrays.items()}

    def save(self, file):
        call = {key: value for key, value in vars(self).items() if key != "inputs"}
        np.savez(file, call=repr(call), **dict(zip("ab", self.inputs, strict=False)))

    @classmethod
    def load(cls, file):
        with np.load(file) as saved:
            inputs = tuple(saved[key] for key in "ab" if key in saved)
            return cls(inputs=inputs, **ast.literal_eval(str(saved["call"])))
