"""What the tests of the readers share."""

from math import prod

import h5py
import numpy as np
import pytest

from lacli.errors import InputError
from lacli.formats import Layout, open_stack


def opened(spec, *, vector=False, **layout):
    return open_stack(str(spec), Layout(**layout), vector=vector)


def numbers(shape, dtype=np.float64):
    """All entries differ, so that any mix-up of axes shows."""
    values = np.arange(1, prod(shape) + 1).reshape(shape)
    return (values - 2j * values if np.dtype(dtype).kind == "c" else values).astype(dtype)


def contents(stack):
    values = np.full((1, *stack.shape), 77, stack.dtype)
    stack.read(0, values)
    stack.finish()
    return values[0]


def load(spec, **options):
    with opened(spec, **options) as stack:
        stack.threads = 2
        return contents(stack)


def assert_reads(spec, expected, **options):
    np.testing.assert_array_equal(load(spec, **options), expected, strict=True)


def warnings_of(spec, **options):
    with opened(spec, **options) as stack:
        return " ".join(stack.warnings)


def refusal(spec, **options):
    """The message, without the folder, whose name repeats that of the test."""
    with pytest.raises(InputError) as caught:
        load(spec, **options)
    return str(caught.value).replace(str(spec).rpartition("/")[0] or "\0", "")


def save_hdf5(path, values, name="A", attributes=(), **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values, **options).attrs.update(attributes)
    return path


def pairs(values, names, dtype="<f8"):
    stored = np.empty(values.shape, [(name, dtype) for name in names])
    stored[names[0]], stored[names[1]] = values.real, values.imag
    return stored
