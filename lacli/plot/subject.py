"""Which array a picture shows, and which of its axes are the batch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lacli.arrays import CODE_ARRAYS
from lacli.census import Census
from lacli.errors import InputError
from lacli.formats import Layout, Provenance, Stack, StoredResult, indexing, open_result, open_stack
from lacli.formats.as_text import Bounds, selected
from lacli.formats.labels import as_slice
from lacli.formats.provenance import INTERNAL
from lacli.formats.specs import parse_spec
from lacli.operations import OPERATIONS
from lacli.plot.spectra import is_named_as_spectrum, spectra_of
from lacli.plot.values import Meaning, Numbers, Values, brief

_PIVOTS = {"r": "|diagonal of R|", "factor": "diagonal of the factor", "lu": "|pivot|"}
#: What stands for a result, in order of preference.
_SUMMARIES = ("s", "eigenvalues", *_PIVOTS, "logabsdet")
#: A last axis up to this length holds the components of an item, and a longer one is a batch axis.
_FEW = 9
#: More values than this in an item cannot be told apart, and would not fit in memory as curves.
_MOST_IN_ITEM = 1 << 17


@dataclass(frozen=True)
class Subject:
    label: str
    #: The label without its folders.
    name: str
    made: Provenance | None
    values: Values | None
    census: Census | None
    #: The selected places along the first batch axis, or None for all.
    places: range | None
    #: Every file that it reads.
    paths: list[Path]
    warnings: list[str]


@contextmanager
def open_subject(
    text: str, layout: Layout | None = None, select: Bounds = None
) -> Iterator[Subject]:
    """A whole result, or any array."""
    spec, layout = parse_spec(text), layout or Layout()
    with ExitStack() as opened:
        stored, stack = None, None
        if spec.name is None and not (spec.index or spec.matches) and layout == Layout():
            stored = opened.enter_context(open_result(text))
            made, stack = stored.provenance, _summary_of(stored)
        else:
            stack = opened.enter_context(open_stack(text, layout))
            made = None if spec.matches else Provenance.recorded(stack.source.attributes)
            is_whole = not (stack.index or layout.given() or spec.matches or stack.piped)
            if is_whole and (made or _name_of(stack) == "info"):
                stored = opened.enter_context(open_result(spec.file))
            if stored and _name_of(stack) == "info":
                stack = None
        codes = _codes_of_zeros(spec.file, stack, made, layout) if stack and made else None
        yield _subject(stored, stack, codes and opened.enter_context(codes), made, layout, select)


def _codes_of_zeros(file: str, stack: Stack, made: Provenance, layout: Layout) -> Stack | None:
    """The info codes for the items of `stack`, if they tell masked zeros from computed ones."""
    info = stack.source.find("info") if "NIfTI" in stack.source.format else None
    if info is None or not made.options.get("mask") or layout.given() or stack.name in CODE_ARRAYS:
        return None
    batch, shape = info.stack_shape(), stack.unindexed_shape
    item_axes = made.item_axes.get(stack.name, len(shape) - len(batch))
    if shape[: len(shape) - item_axes] != batch:
        return None  # A reduction.
    picks = indexing.select(stack.index or "[...]", shape, stack.label).picks[: len(batch)]
    slices = (as_slice(x if isinstance(x, range) else range(x, x + 1)) for x in picks)
    index = "".join(f"{x.start}:{x.stop}:{x.step}," for x in slices)
    return open_stack(f"{file}:info[{index}...]")


def _subject(
    stored: StoredResult | None,
    stack: Stack | None,
    codes: Stack | None,
    made: Provenance | None,
    layout: Layout,
    select: Bounds,
) -> Subject:
    info = stored.arrays.get("info") if stored else None
    census = Census(stored) if stored and info and info is not stack else None
    first = stack or info
    assert first
    places = None if select is None else selected(select, first.shape, first.label)
    values = _values(Numbers(stack, places, codes), made, layout) if stack else None
    if census and places is not None and census.info.shape[:1] != first.shape[:1]:
        census = None  # The first axis is none of the batch.
    read = [each for each in (stored, stack) if each]
    is_named = stack and (not stored or (made and made.command == "eval"))
    label, file = first.label if is_named else read[0].label, first.source.label
    return Subject(
        label,
        label.replace(file, Path(file).name, 1),
        made,
        values,
        census,
        places,
        [path for each in read for path in each.paths],
        list(dict.fromkeys(warning for each in read for warning in each.warnings)),
    )


def _summary_of(stored: StoredResult) -> Stack | None:
    """The array that says the most about a file. None leaves the info codes."""
    made = stored.provenance
    if (codes := stored.arrays.get("info")) and not codes.name:
        # Only in NPY are integers without a name the codes that --info has saved.
        return None if _is_lone_npy(codes) else codes
    arrays = {
        name: stack
        for name, stack in stored.arrays.items()
        if name not in (*CODE_ARRAYS, *stored.auxiliary) and not name.startswith(INTERNAL)
    }
    if made and (assigned := [name for name in made.item_axes if name in arrays]):
        spectra = [
            name for name in _SUMMARIES[:2] if name in arrays and made.item_axes.get(name) == 1
        ]
        return arrays[spectra[0] if spectra else assigned[-1]]
    for name in _SUMMARIES:
        if name in arrays and len(arrays[name].shape) >= 2 * (name in _PIVOTS):
            return arrays[name]
    if codes:
        return None
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    if not arrays:
        for name, refusal in stored.refused.items():
            raise InputError(f"{stored.label}{name and f':{name}'} {refusal}")
        raise InputError(f"{stored.label} holds no array of numbers; see `lacli inspect`")
    names = list(arrays)
    listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
    raise InputError(
        f"{stored.label} holds {len(names):,} arrays, and neither s nor eigenvalues; name one, as "
        f"in {stored.label}:{names[0]} (it has {listed})"
    )


def _is_lone_npy(stack: Stack) -> bool:
    return not stack.name and stack.source.format == "NPY"


def _name_of(stack: Stack) -> str:
    """An array without a name has that of its file, which in a result's folder is the array's."""
    return stack.name.lstrip("/") or (stack.path.name.partition(".")[0] if stack.path else "")


def _values(numbers: Numbers, made: Provenance | None, layout: Layout) -> Values:
    name = _name_of(numbers.stack)
    item_axes = None if layout.given() else _item_axes(numbers.stack, name, made)
    if item_axes is None:
        values = _plain_values(numbers, name, layout)
    else:
        values = _known_values(numbers, name, item_axes, made)
    is_image = values.meaning == "entries" and (values.count == 1 or values.width > _FEW**2)
    if values.width > _MOST_IN_ITEM or (is_image and len(values.axes) < 2):
        return values.one_by_one()
    return values


def _plain_values(numbers: Numbers, name: str, layout: Layout) -> Values:
    """Those of an array that does not say where its batch ends."""
    stack = numbers.stack
    values = Values(numbers, brief(name or "value"), "unknown", _likely_rank(stack))
    if stack.is_packed or layout.reshape:
        return replace(values, meaning="entries")
    is_named = values.is_complex and is_named_as_spectrum(name)
    is_square = len(stack.shape) > 2 and stack.shape[-1] == stack.shape[-2] > 1
    may_be_saved_so = _is_lone_npy(stack) and not (values.is_complex and is_square)
    if is_named or (may_be_saved_so and (values.is_complex or _is_sorted(values))):
        return replace(values, meaning="eigenvalues", rank=max(0, len(stack.shape) - 1))
    return replace(values, meaning="entries") if len(values.item) > 1 else values


def _known_values(numbers: Numbers, name: str, item_axes: int, made: Provenance | None) -> Values:
    stack = numbers.stack
    batch_axes = len(stack.unindexed_shape) - item_axes
    of_item = (
        k for k, axis in enumerate(stack.kept_axes) if axis is not None and axis >= batch_axes
    )
    meaning: Meaning = "entries" if item_axes > 1 else "unknown"
    values = Values(numbers, brief(name), meaning, next(of_item, len(stack.shape)))
    formula = str(made.options.get("formula", "")) if made else ""
    if item_axes == 1 and name == "s" and stack.dtype.kind == "f":
        return replace(values, name="singular value", meaning="magnitudes")
    if item_axes == 1 and name == "eigenvalues":
        return replace(values, name="eigenvalue", meaning="eigenvalues")
    if item_axes <= 1 and values.is_complex and formula and name in spectra_of(formula):
        return replace(values, meaning="eigenvalues")
    if name in _PIVOTS and not formula and item_axes == len(values.item) == 2:
        is_whole = values.item == stack.unindexed_shape[-2:]
        diagonal = replace(values, name=_PIVOTS[name], meaning="magnitudes", diagonal=True)
        return diagonal if is_whole else values
    return values


def _item_axes(stack: Stack, name: str, made: Provenance | None) -> int | None:
    """How many axes make an item of the array before its index, if anything tells."""
    rank = len(stack.unindexed_shape)
    if made and name in made.item_axes:
        return made.item_axes[name]
    if made and (info := stack.source.find("info")) and info.shape is not None:
        return max(0, rank - len(info.shape))
    if name in ("s", "eigenvalues") and rank:
        return 1
    if name in _PIVOTS and rank > 2 - bool(stack.name):
        return 2
    known = {name for kind in OPERATIONS.values() for name in kind.array_names}
    return 2 if _is_lone_npy(stack) and name in known and rank > 3 else None


def _likely_rank(stack: Stack) -> int:
    """That of the batch, for an array that does not tell."""
    shape = stack.shape
    if (grid := stack.labels.grid) and (voxel_axes := [a for a in grid.axes if a is not None]):
        return max(voxel_axes) + 1
    if stack.is_packed:
        return len(shape) - 2
    if len(shape) < 2:
        return len(shape)
    if len(shape) > 3:
        return len(shape) - (2 if shape[-1] == shape[-2] <= _FEW else 1)
    if len(shape) == 3 and shape[-1] == shape[-2] <= _FEW < shape[0]:
        return 1
    return len(shape) - (shape[-1] <= _FEW and shape[-1] < max(shape[:-1]))


def _is_sorted(values: Values) -> bool:
    """Whether each row rises, or each falls, as the eigenvalues of Hermitian matrices do."""
    shape = values.numbers.shape
    if len(shape) < 2 or not 1 < shape[-1] <= _MOST_IN_ITEM:
        return False
    rises = falls = True
    for _, block in replace(values, rank=len(shape) - 1).blocks():
        rises &= not np.any(block[:, 1:] < block[:, :-1])
        falls &= not np.any(block[:, 1:] > block[:, :-1])
        if not (rises or falls):
            return False
    return rises != falls
