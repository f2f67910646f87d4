"""Random formulas that are well typed, with their inputs. NumPy alone decides what is well typed.

A formula grows by rules. Each rule writes an expression from earlier ones, and the oracle tries it
on one item, which gives its shape and its kind.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import formula_oracle
import numpy as np

#: No tile divides the larger counts.
BATCHES = [(), (1,), (3,), (19,), (67,), (2, 3), (5, 7), (3, 1), (2, 3, 4), (3, 1, 6)]
ITEM_KINDS = ["scalar", "vector", "matrix"]
RULES = {}


class Term(NamedTuple):
    text: str
    sample: Any

    @property
    def shape(self):
        return self.sample.shape

    def __format__(self, _):
        return self.text


@dataclass(repr=False)
class Case:
    text: str
    inputs: dict
    #: For each input that is an array, how many of its axes make an item.
    ranks: dict
    precision: np.dtype

    def __repr__(self):
        given = {n: (x.shape, x.dtype) if n in self.ranks else x for n, x in self.inputs.items()}
        return f"{self.text}\n{given}"

    def batch_of(self, name):
        shape = self.inputs[name].shape
        return shape[: len(shape) - self.ranks[name]]

    @property
    def batch(self):
        return np.broadcast_shapes(*map(self.batch_of, self.ranks))

    def spread(self):
        """The inputs, each array with all batch axes."""
        return self.inputs | {
            name: np.broadcast_to(x, self.batch + x.shape[len(self.batch_of(name)) :])
            for name, x in self.inputs.items()
            if name in self.ranks
        }

    def item(self, index):
        return {n: x[(*index, ...)] if n in self.ranks else x for n, x in self.spread().items()}


class Writer:
    def __init__(self, random, precision, complex_share):
        self.random, self.precision, self.complex_share = random, np.dtype(precision), complex_share
        self.numbers = np.random.default_rng(random.getrandbits(32))
        self.batch = random.choice(BATCHES)
        self.lengths = [random.randint(1, 5), random.randint(2, 4)]
        self.inputs, self.ranks, self.samples = {}, {}, {}
        self.lines, self.terms = [], []

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def length(self):
        return self.pick(*self.lengths)

    def new_input(self, shape):
        batch = self.batch
        if self.chance(0.5):
            batch = tuple(self.pick(n, 1) for n in batch)[self.random.randint(0, len(batch)) :]
        x = self.numbers.uniform(-2, 2, (2, *batch, *shape))
        if self.chance(self.complex_share):
            x = np.asarray(x[0] + 1j * x[1], self.precision.char.upper())
        else:
            x = np.asarray(x[0], self.precision)
        name = f"{'svM'[len(shape)]}{len(self.inputs)}"
        self.inputs[name], self.ranks[name] = x, len(shape)
        self.samples[name] = x[(*(0 for _ in batch), ...)]
        self.terms.append(term := self.term(name))
        return term

    def number(self):
        number = self.pick(2, 3, -1, 0.5, -0.3, 1.7, 1.5j if self.complex_share else 1.5)
        if self.chance(0.3):
            name = f"h{len(self.inputs)}"
            self.inputs[name] = self.samples[name] = number
            return name
        return self.pick(f"({number})", f"({number})", "pi", f"({number} / 4 + 1)")

    def term(self, text):
        return Term(text, np.asarray(formula_oracle.run(f"_ = {text}", self.samples)["_"]))

    def write(self, lines):
        names = formula_oracle.run(lines, self.samples)
        assigned = [name for name in names if re.fullmatch(r"_?x\d+\w*", name)]
        self.samples |= {name: names[name] for name in assigned}
        self.lines.append(lines)

    def new_name(self):
        return f"{self.pick('_', '_', '')}x{len(self.lines)}"

    def named(self, x):
        self.write(f"{(name := self.new_name())} = {x}")
        return self.term(name)

    def earlier(self, fits):
        """Later terms are likelier, which makes formulas deep."""
        found = [x for x in self.terms if x.sample.dtype != bool and fits(x.shape)]
        return self.pick(found[-1], self.pick(*found)) if found and self.chance(0.85) else None

    def array(self, *ranks):
        ranks = ranks or (0, 1, 2, 3, 4)
        return self.earlier(lambda shape: len(shape) in ranks) or self.shaped(
            *(self.length() for _ in range(self.pick(*ranks[:3])))
        )

    def shaped(self, *shape):
        if found := self.earlier(shape.__eq__):
            return found
        if len(shape) <= 2:
            return self.new_input(shape)
        return self.term(f"({self.shaped(*shape[:-1])}[..., None] * {self.shaped(shape[-1])})")

    def partner(self, x):
        """Something that broadcasts with x."""
        if self.chance(0.2):
            return self.term(self.number())
        shape = [self.pick(n, n, n, 1) if n > 1 else self.length() for n in x.shape]
        return self.shaped(*shape[self.pick(0, 0, self.random.randint(0, len(shape))) :])

    def pair(self):
        both = [x := self.array(), self.partner(x)]
        self.random.shuffle(both)
        return both

    def real(self, x):
        if x.sample.dtype.kind != "c":
            return x
        return self.term(self.pick(f"{x}.real", f"{x}.imag", f"abs({x})"))

    def truth(self, x):
        y, operator = self.partner(x), self.pick("<", "<=", ">", ">=", "==", "!=")
        if operator not in ("==", "!="):
            x, y = self.real(x), self.real(y)
        return self.term(f"({x} {operator} {y})")

    def small(self, x):
        """With a norm below 1."""
        x = self.named(x)
        return self.term(f"({x} / (norm({x}) + 1))")

    def regular(self):
        """A square matrix whose eigenvalues and singular values are within 1 of 2."""
        n = self.length()
        a = self.small(self.shaped(n, n))
        return self.named(f"{a} + 2 * eye({self.pick(n, f'{a}.shape[0]')})")

    def positive(self, n=None):
        a = self.named(self.small(self.shaped(*[n or self.length()] * 2)))
        return self.term(f"({a} + {a}.H + 3 * eye({a}.shape[-1]))")

    def right_side(self, a):
        return self.shaped(a.shape[0], *self.pick((), (self.length(),)))

    def axis(self, x):
        rank = len(x.shape)
        axes = self.random.sample(range(rank), self.random.randint(0, rank))
        axes = tuple(self.pick(axis, axis - rank) for axis in axes)
        return self.pick(None, axes, axes, *axes[:1], *axes[:1]) if axes else None

    def index(self, n):
        if self.chance(0.3):
            return str(self.random.randrange(-n, n))
        while True:
            ends = [self.pick(None, self.random.randint(-n - 1, n + 1)) for _ in range(2)]
            parts = [*ends, self.pick(None, None, 2, -1, -2, 3)]
            if range(n)[slice(*parts)]:
                return ":".join("" if part is None else str(part) for part in parts)

    def grow(self, rule):
        term = self.term(rule(self))
        if term.sample.ndim <= 4 and term.sample.size <= 200 and np.abs(term.sample).max() < 1e3:
            is_long = len(term.text) > 80
            self.terms.append(self.named(term) if is_long or self.chance(0.3) else term)
        return term


def random_case(random, precision, complex_share, rule=None):
    """With `rule`, the formula writes a value that this rule has made."""
    writer = Writer(random, precision, complex_share)
    for _ in range(random.randint(0, 3) if rule else random.randint(3, 10)):
        writer.grow(random.choice(list(RULES.values())))
    last = writer.grow(RULES[rule or random.choice(list(RULES))])
    # The first input fixes the precision, and is written as it is.
    if not writer.ranks:
        writer.array()
    first = next(iter(writer.ranks))
    body = "\n".join(
        [*writer.lines, f"y = {last}; z = {writer.terms[-1]}  # {first}", f"w = {first}"]
    )
    used = set(re.findall(r"\w+", body))
    inputs = {name: x for name, x in writer.inputs.items() if name in used}
    ranks = {name: rank for name, rank in writer.ranks.items() if name in used}
    declared = [f"{n}: {ITEM_KINDS[rank]}" for n, rank in ranks.items() if rank < 2 or n == first]
    return Case("; ".join(declared) + "\n" + body, inputs, ranks, writer.precision)


def rule(write):
    RULES[write.__name__.rstrip("_")] = write
    return write


@rule
def arithmetic(w):
    x, y = w.pair()
    return w.pick(f"({x} + {y})", f"({x} - {y})", f"({x} * {y})", f"(-{x} * +{y})")


@rule
def division(w):
    x, y = w.pair()
    return f"({x} / ({w.small(y)} + 2))"


@rule
def power(w):
    x, y = w.pair()
    if w.chance(0.3):
        return f"({w.small(x)} ** {w.pick(0, 1, 2, 3, 4, 5, 2.0)})"
    return f"(({w.small(x)} + 2) ** {w.pick(-1, -2, 0.5, -0.5, 1.5, w.number(), w.small(y))})"


@rule
def elementary(w):
    x = w.array()
    if w.chance(0.3):
        return f"{w.pick('sqrt', 'log', 'log2', 'log10')}({w.small(x)} + 1.5)"
    if w.chance(0.5):
        return f"{w.pick('exp', 'sin', 'cos', 'tan', 'arccos')}({w.small(x)})"
    return f"{w.pick('abs', 'conj', 'sign', 'angle')}({x})"


@rule
def of_two_reals(w):
    x, y = map(w.real, w.pair())
    bounds = w.pick(f"{y}, 1.25", f"-0.5, {y}", f"None, {y}", f"min={y}", f"max={y}")
    return w.pick(
        *(f"{f}({x}, {y})" for f in ("minimum", "maximum", "arctan2")), f"clip({x}, {bounds})"
    )


@rule
def logic(w):
    p = w.truth(w.array())
    q = w.truth(w.shaped(*p.shape))
    q = q if q.shape == p.shape else f"~{p}"
    return w.pick(f"{p}", f"(~{p})", *(f"({p} {operator} {q})" for operator in "&|+*"))


@rule
def truth_as_number(w):
    p = w.truth(w.array())
    folded = f"{w.pick('sum', 'mean', 'prod', 'min', 'max')}({p}, axis={w.axis(p)})"
    return w.pick(folded, f"({p} * {w.partner(p)})", f"({w.partner(p)} - {p})")


@rule
def where(w):
    p = w.truth(w.array())
    return f"where({p}, {w.partner(p)}, {w.pick(w.number(), w.shaped(*p.shape))})"


@rule
def fold(w):
    name, x = w.pick("sum", "prod", "mean", "min", "max"), w.array(2, 1, 3, 4, 0)
    x = (
        w.real(x)
        if name in ("min", "max")
        else w.term(f"({w.small(x)} + 1)")
        if name == "prod"
        else x
    )
    options = w.pick("", f", axis={w.axis(x)}", f", axis={w.axis(x)}") + w.pick(
        "", ", keepdims=True"
    )
    return f"{name}({x}{options})"


@rule
def vector_norm(w):
    x = w.array(1, 2, 3)
    order = w.pick(None, 0, 1, 2, 3, 2.5, "inf", "-inf", -1, -2)
    x = w.term(f"({w.small(x)} + 2)") if order in (-1, -2) else x
    axis = w.random.randrange(-len(x.shape), len(x.shape))
    return f"norm({x}, {order}, axis={axis}, keepdims={w.chance(0.3)})"


@rule
def matrix_norm(w):
    order = w.pick(None, 1, -1, 2, -2, "inf", "-inf", '"fro"', '"nuc"')
    x = w.array(2) if order in (2, -2, '"nuc"') else w.array(2, 3, 4)
    axes = tuple(w.random.sample(range(len(x.shape)), 2))
    axis = w.pick(axes, None) if len(x.shape) == 2 else axes
    return f"norm({x}, ord={order}, axis={axis}, keepdims={w.chance(0.3)})"


@rule
def product(w):
    a = w.array(2, 1)
    b = w.shaped(a.shape[-1], *w.pick((), (w.length(),), (w.length(),)))
    return w.pick(f"({a} @ {b})", f"({b}.H @ {a}.T)", f"({a}[..., ::-1] @ {b}.real)")


@rule
def other_products(w):
    if w.chance(0.3):
        rows = w.pick((), (w.length(),))
        return f"cross({w.shaped(*rows, 3)}, {w.shaped(*w.pick((), rows), 3)})"
    return f"{w.pick('outer', 'kron')}({w.array(1, 2, 0)}, {w.array(1, 2, 0)})"


@rule
def attribute(w):
    x = w.array()
    return w.pick(f"{x}.T", f"{x}.H", f"{x}.real", f"{x}.imag", f"{x}.T.imag", f"{x}.H.real")


@rule
def subscript(w):
    x = w.array(2, 1, 3, 4)
    indices = [w.index(n) for n in x.shape]
    start, stop = sorted(w.random.randint(0, len(indices)) for _ in range(2))
    indices = w.pick(indices, indices[: max(1, stop)], [*indices[:start], "...", *indices[stop:]])
    if len(x.shape) < 4 and w.chance(0.4):
        indices.insert(w.random.randint(0, len(indices)), "None")
    return f"{x}[{', '.join(indices)}]"


@rule
def diagonals(w):
    a, v = w.array(2), w.array(1)
    k = w.random.randint(1 - a.shape[0], a.shape[1] - 1)
    triangle = f"{w.pick('tril', 'triu')}({w.array(2, 1, 3)}, {w.random.randint(-4, 4)})"
    return w.pick(f"diag({a}, {k})", f"diag({v}, k={k})", f"trace({a}, {k})", triangle, triangle)


@rule
def reshape(w):
    x = w.array()
    shape = list(x.shape) if x.shape else [1]
    w.random.shuffle(shape)
    return f"reshape({x}, {w.pick(-1, tuple(shape), (-1, shape[0]), (shape[0], 1, -1))})"


@rule
def constants(w):
    x = w.array(2)
    m, n = x.shape
    made = w.pick(f"eye({m}, {n}, k={w.random.randint(-3, 3)})", f"zeros({x}.shape)", f"ones({n})")
    return w.pick(made, f"({made} + {x})", f"({made} * {w.array(0)})")


@rule
def lists(w):
    shape = w.array(0, 1, 2).shape

    def row(length):
        parts = [w.shaped(*shape) if shape or w.chance(0.7) else w.number() for _ in range(length)]
        return f"[{', '.join(map(format, parts))}]"

    n = w.length()
    # The sign makes it an array. A list would give its own entries back, whatever their kinds.
    return w.pick(f"(+{row(n)})", f"[{row(n)}, {row(n)}].T")


@rule
def joining(w):
    a = w.array(2, 1, 3)
    if len(a.shape) == 2 and w.chance(0.5):
        (m, n), k = a.shape, w.length()
        return f"block([[{a}, {w.shaped(m, k)}], [{w.shaped(n)}, ones((1, {k}))]])"
    axis = w.random.randrange(-len(a.shape), len(a.shape))
    shape = list(a.shape)
    shape[axis] = w.length()
    return f"concatenate([{a}, {w.shaped(*shape)}, {a}], axis={w.pick(axis, axis, None)})"


@rule
def loop(w):
    n = w.length()
    a, x, name = w.named(w.small(w.shaped(n, n))), w.shaped(n), w.new_name()
    body = w.pick(
        f"{name} = {a} @ {name} + {x}",
        f"{name} += {a}[k % {n}] * (k + 1) / 2; {name} *= 0.5",
        f"{name}, {name}b = {name}b, {name} - {name}b / 2",
        f"for j in range(k):\n        {name} = {name} / 2 + {a}[j // 3 % {n}, -1]",
    )
    turns = w.pick("3", "0", "1, 4", "4, 0, -2", f"{a}.shape[0]")
    w.write(f"{name} = {name}b = {x}\nfor k in range({turns}):\n    {body}")
    return name


@rule
def unpacking(w):
    x, name = w.array(1, 2, 3), w.new_name()
    if x.shape[0] > 6:
        return x.text
    names = [f"{name}_{k}" for k in range(x.shape[0])]
    w.write(f"({', '.join(names)},), {name} = {x}, {x}.shape[-1]")
    return f"({w.pick(*names)} * {name})"


@rule
def solving(w):
    a = w.regular()
    b = w.right_side(a)
    return w.pick(
        f"solve({a}, {b})",
        f'solve({a} + {a}.H, {b}, assume="positive")',
        f'trsm({a}, {b}, uplo="{w.pick("lower", "upper")}", alpha={w.number()})',
        f"lstsq(concatenate([{a}, {a}.T]), concatenate([{b}, {b}])).x",
        f"matmul({a}, {b})",
        f"sylvester({a}, {a}.T, {w.shaped(*a.shape)})",
    )


@rule
def of_a_regular_matrix(w):
    a = w.regular()
    return w.pick(
        *(f"{name}({a})" for name in ("inv", "det", "cond", "sqrtm")),
        f"pinv({a}).inverse",
        f"slogdet({a}).{w.pick('sign', 'logabsdet')}",
        f"logdet({a})[1]",
        f"cond({a}, {w.pick(1, 'inf', -2, repr('fro'))})",
        f"expm({a} / 6, scale={w.number()})",
        f"powm({a}, power={w.pick(2, -1, 3)})",
        f"polar({a}).{w.pick('u', 'p')}",
        f"sum(eigvals({a}) ** 2)",
    )


@rule
def factors(w):
    """Only what does not depend on the signs of the vectors."""
    a, h = w.array(2), w.positive()
    name = f"_x{len(w.lines)}"
    statement, value = w.pick(
        (f"{name}u, {name}s, {name}v = svd({a})", f"({name}u * {name}s @ {name}v)"),
        (f"{name} = svd({a})", f"({name}.s + svdvals({a}.T))"),
        (f"{name}q, {name}r = qr({a})", f"({name}q @ {name}r)"),
        (f"{name}w, {name}v = eigh({h})", f"({name}v / {name}w @ {name}v.H)"),
        (f"{name} = eigh({h}, descending=True)[0]", f"({name} - eigvalsh({h}))"),
        (f"{name} = cholesky({h})", name),
    )
    w.write(statement)
    if w.chance(0.1):
        return f"eigh({h}, metric={w.positive(h.shape[0])}).eigenvalues"
    return value
