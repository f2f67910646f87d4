"""Right results from SciPy, so that the checks are tested apart from the kernels they judge."""

from itertools import combinations, product

import numpy as np
import scipy.linalg
from scipy.linalg import get_lapack_funcs

from lacli.operations import OPERATIONS, bind

#: Every command with each of its options, and the shape of A.
VARIANTS = [
    *(("lu", {}, shape) for shape in [(5, 5), (6, 4), (4, 6)]),
    *(("qr", {}, shape) for shape in [(5, 5), (6, 4), (4, 6)]),
    ("qr", {"full": True}, (6, 4)),
    ("qr", {"pivoting": True}, (4, 6)),
    ("qr", {"pivoting": True, "full": True}, (6, 4)),
    *(("cholesky", {"uplo": uplo}, (5, 5)) for uplo in (None, "upper")),
    *(("svd", {}, shape) for shape in [(5, 5), (6, 4), (4, 6)]),
    *(("svd", options, (6, 4)) for options in ({"full": True}, {"keep": 2})),
    ("svd", {"full": True}, (4, 6)),
    *(("eigh", options, (5, 5)) for options in ({}, {"uplo": "upper"}, {"keep": 3})),
    ("eigh", {"descending": True, "keep": 3}, (5, 5)),
    *(("eig", {"sort": sort}, (5, 5)) for sort in (None, "real", "imag")),
    ("eig", {"sort": "abs", "descending": True, "keep": 3}, (5, 5)),
    *(("schur", {"sort": sort}, (5, 5)) for sort in (None, "lhp", "rhp", "iuc", "ouc")),
    ("schur", {"complex": True}, (5, 5)),
    *(("hessenberg", options, (6, 6)) for options in ({}, {"low": 1, "high": 5})),
    *(
        ("trsm", {"side": side, "trans": trans, "uplo": uplo}, (5, 5))
        for side, trans, uplo in product(("left", "right"), "ntc", (None, "upper"))
    ),
    ("trsm", {"unit_diagonal": True, "alpha": -2.5}, (5, 5)),
    *(("trsm", {"vector": True, "side": side, "trans": "c"}, (5, 5)) for side in ("left", "right")),
]


def variant_id(variant):
    name, options, shape = variant
    words = [key if value is True else value for key, value in options.items() if value]
    return "-".join(map(str, [name, *words, "x".join(map(str, shape))]))


def gaussian(random, shape, dtype):
    x = random.standard_normal(shape)
    return (x + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else x).astype(
        dtype
    )


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def problem(variant, dtype="float64", count=7, seed=0):
    """The operation and inputs that suit it, with NaN wherever it must not read."""
    name, options, shape = variant
    operation = OPERATIONS[name](**options)
    random = np.random.default_rng(seed)
    a = gaussian(random, (count, *shape), dtype)
    if name in ("cholesky", "trsm"):
        a = (a @ adjoint(a) / shape[0] + np.eye(shape[0])).astype(dtype)
    if name == "hessenberg" and options:
        a[:, 1:, 0] = a[:, -1, :-1] = 0
    a[:, ~operation.entries_read(0, shape)] = np.nan
    if name != "trsm":
        return operation, [a]
    n = shape[0]
    b = (n,) if operation.vector else (n, 3) if operation.side == "left" else (3, n)
    return operation, [a, gaussian(random, (count, *b), dtype)]


def solve(operation, inputs):
    """Every array that the operation offers, and info; but not rcond, which is an estimate."""
    offered = operation.outputs(*(x.shape[1:] for x in inputs)).keys() - {"rcond"}
    arrays = bind(operation, inputs, offered).arrays
    results = [
        globals()[f"_{operation.name}"](operation, *items) for items in zip(*inputs, strict=True)
    ]
    stacked = {name: np.array([r[name] for r in results], arrays[name].dtype) for name in arrays}
    return stacked | {"info": np.zeros(len(results), np.int32)}


def rescaled(operation, inputs, outputs, factor):
    """The inputs and the outputs for A times `factor`."""
    powers = dict.fromkeys(["r", "s", "eigenvalues", "t", "h"], 1) | {"factor": 0.5, "x": -1}
    powers["u"] = operation.name == "lu"
    scaled = {
        name: x * factor ** powers[name] if name in powers else x for name, x in outputs.items()
    }
    for name in {"lu", "reflectors"} & outputs.keys():
        upper = ~np.tri(
            *outputs[name].shape[1:], k=-1 - (operation.name == "hessenberg"), dtype=bool
        )
        scaled[name] = np.where(upper, outputs[name] * factor, outputs[name])
    return [inputs[0] * factor, *inputs[1:]], scaled


def subsets(outputs):
    """What each choice of --only leaves."""
    names = [name for name in outputs if name != "info"]
    for size in range(1, len(names) + 1):
        for chosen in combinations(names, size):
            yield {name: outputs[name] for name in (*chosen, "info")}


def _lu(operation, a):
    lu, pivots, _ = get_lapack_funcs("getrf", [a])(a)
    rows, l, u = scipy.linalg.lu(a, p_indices=True)
    return {"lu": lu, "pivots": pivots, "permutation": np.argsort(rows), "l": l, "u": u}


def _qr(operation, a):
    mode = "full" if operation.full else "economic"
    q, r, *order = scipy.linalg.qr(a, mode=mode, pivoting=operation.pivoting)
    reflectors, tau = scipy.linalg.qr(a, mode="raw", pivoting=operation.pivoting)[0]
    return {"q": q, "r": r, "reflectors": reflectors, "tau": tau, "permutation": order and order[0]}


def _cholesky(operation, a):
    return {"factor": np.linalg.cholesky(np.nan_to_num(a), upper=operation.uplo == "upper")}


def _svd(operation, a):
    u, s, vh = scipy.linalg.svd(a, full_matrices=operation.full)
    return {"u": u[:, : operation.keep], "s": s[: operation.keep], "vh": vh[: operation.keep]}


def _eigh(operation, a):
    w, v = np.linalg.eigh(np.nan_to_num(a), "U" if operation.uplo == "upper" else "L")
    order = np.arange(len(w))[:: -1 if operation.descending else 1][: operation.keep]
    return {"eigenvalues": w[order], "eigenvectors": v[:, order]}


def _eig(operation, a):
    w, left, right = scipy.linalg.eig(a, left=True)
    key = {None: np.arange(len(w)), "real": w.real, "imag": w.imag, "abs": abs(w)}[operation.sort]
    order = np.lexsort([w.imag, w.real, key])[:: -1 if operation.descending else 1][
        : operation.keep
    ]
    return {
        "eigenvalues": w[order],
        "eigenvectors": right[:, order],
        "left_eigenvectors": left[:, order],
    }


def _schur(operation, a):
    a = a.astype(operation.compute_dtype(a.dtype))
    inside = {
        "lhp": lambda w: w.real < 0,
        "rhp": lambda w: w.real > 0,
        "iuc": lambda w: abs(w) <= 1,
        "ouc": lambda w: abs(w) > 1,
    }.get(operation.sort, lambda w: False)
    t, sdim, *parts, z, _, _ = get_lapack_funcs("gees", [a])(
        lambda x, y=0: inside(x + 1j * y), a, sort_t=bool(operation.sort)
    )
    w = parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]
    return {"t": t, "z": z, "eigenvalues": w, "sdim": sdim}


def _hessenberg(operation, a):
    gehrd, orghr = get_lapack_funcs(["gehrd", "orghr"], [a])
    limits = {"lo": operation.low, "hi": (operation.high or len(a)) - 1}
    reflectors, tau, _ = gehrd(a, **limits)
    q = orghr(reflectors, tau, **limits)[0]
    return {"h": np.triu(reflectors, -1), "q": q, "reflectors": reflectors, "tau": tau}


def _trsm(operation, a, b):
    a = np.nan_to_num(a) + operation.unit_diagonal * np.eye(len(a))
    a = {"n": a, "t": a.T, "c": adjoint(a)}[operation.trans]
    b = b * operation.alpha.real
    return {"x": np.linalg.solve(a, b) if operation.side == "left" else np.linalg.solve(a.T, b.T).T}
