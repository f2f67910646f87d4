"""The groups and variables of a NetCDF file, of either kind."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lacli.arrays import Shape
from lacli.formats.sources.base import Entry
from lacli.formats.storage import cf
from lacli.formats.storage.base import Storage
from lacli.formats.storage.elements import DType

#: Attributes by which the CF conventions name the variables that describe another.
DESCRIBED_BY = ("coordinates", "bounds", "climatology", "grid_mapping")
#: All that lacli looks at.
ATTRIBUTES = (*cf.ATTRIBUTES, *DESCRIBED_BY)


@dataclass
class Variable:
    name: str
    shape: Shape
    stored: DType
    dimensions: tuple[str, ...]
    attributes: dict[str, Any]
    #: Gives its numbers unpacked, with NaN for those that are missing.
    open: Callable[[], Storage]


@dataclass
class Group:
    #: What the names of its entries begin with.
    prefix: str
    attributes: dict[str, Any]
    variables: list[Variable] = field(default_factory=list)
    #: Members that cannot be opened.
    refused: list[Entry] = field(default_factory=list)
