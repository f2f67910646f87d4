"""The record of a run survives being stored, and tells runs apart."""

import json
from dataclasses import replace

import pytest

from lacli.formats import Layout, Origin, Provenance, Reading
from lacli.formats.sinks import Checkpoint
from lacli.operations import Caveats

READING = Reading(Layout((0, 1), True, "upper"), "float32", (2, 9), (1, 4))
ORIGIN = Origin("/data/a.h5", "/A", (9, 3, 3), "float64", 100, 5)
RUN = Provenance("svd", {"keep": 2} | READING.options(), (ORIGIN,) * 3, "cpu")


def test_what_is_stored_comes_back():
    run = replace(RUN, host_steps=("retries",), caveats=(1, 2, 3))
    stored = Provenance.recorded(json.loads(json.dumps(run.attributes())))
    assert stored.difference(run) is None
    assert (stored.reading, stored.inputs) == (READING, run.inputs)
    assert (stored.host_steps, stored.caveats) == (run.host_steps, run.caveats)


def test_records_have_a_place_for_every_caveat():
    caveats = Caveats(*range(1, 1 + len(Caveats._fields)))
    assert replace(RUN, caveats=caveats).attributes().items() >= caveats._asdict().items()
    assert RUN.caveats == Checkpoint().caveats == Caveats()


@pytest.mark.parametrize(
    ("change", "brief", "detail"),
    [
        ({"version": "0.0.1"}, "version", "0.0.1"),
        ({"command": "qr"}, "command", "svd and qr"),
        ({"options": RUN.options | {"keep": None}}, "options", "--keep (2 and not given)"),
        ({"options": RUN.unsharded().options}, "options", "--shard"),
        ({"inputs": (ORIGIN, ORIGIN, ORIGIN._replace(size=1))}, "input", "was changed"),
        ({"inputs": (ORIGIN, ORIGIN, ORIGIN._replace(name="/B"))}, "input", "a.h5:/B"),
        ({"inputs": (ORIGIN, ORIGIN)}, "input", "number of inputs"),
        ({"device": "cuda:0"}, "device", "--device"),
    ],
)
def test_differences(change, brief, detail):
    difference = RUN.difference(replace(RUN, **change))
    assert brief in difference.brief
    assert detail in difference.detailed


def test_the_layout_is_that_of_the_first_input():
    assert [READING.layout_of(i, name) for i, name in enumerate(["A", "B", "--metric"])] == [
        READING.layout,
        Layout(column_major=True),
        Layout((0, 1), column_major=True),
    ]
