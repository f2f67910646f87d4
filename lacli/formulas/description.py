"""The steps of a formula in words."""

from lacli.formulas.formula import Bound
from lacli.formulas.graph import (
    Assembly,
    Call,
    Constant,
    Fold,
    Graph,
    Input,
    Map,
    Node,
    Outcome,
    Reduction,
    Value,
)


def describe_steps(bound: Bound) -> dict[int, str]:
    """A line for each step, by its order: its statement, what it computes, and its type."""
    graph = bound.graph
    lines: dict[int, str] = {}
    written = {x.value.node: name for name, x in reversed(bound.written.items())}
    names: dict[Node, str] = {}
    for node in bound.nodes:
        if isinstance(node, Input | Constant):
            names[node] = node.name if isinstance(node, Input) else f"{node.number:.6g}"
            continue
        names[node] = written.get(node, f"%{len(lines) + 1}")
        step = f"{names[node]} = {_step(node, [_operand(x, names[x.node]) for x in node.operands])}"
        kind = "" if isinstance(node, Call) else shape_and_dtype(graph, node.value)
        lines[node.order] = f"  {graph.statements[node.order]:>3}  {step:<50} {kind}".rstrip()
    return lines


def shape_and_dtype(graph: Graph, x: Value) -> str:
    return f"{'×'.join(map(str, x.shape)) or 'scalar'} {graph.item(x).dtype}"


def _operand(x: Value, name: str) -> str:
    own = x.node.value
    if x.is_whole or (not own.shape and (x.kind == "complex") == (own.kind == "complex")):
        return name
    if (x.shape[::-1], x.strides[::-1], x.kind) == (own.shape, own.strides, own.kind):
        return f"{name}.T"
    return f"{name}[view]"


def _step(node: Node, operands: list[str]) -> str:
    match node:
        case Map(function=function) | Fold(function=function):
            return f"{function}({', '.join(operands)})"
        case Reduction():
            return f"batch_{node.function}({operands[0]}, axis={node.axes})"
        case Outcome():
            return f"{operands[0]}.{node.name}"
        case Assembly():
            return f"assemble({', '.join(operands[:4])}{', …' * (len(operands) > 4)})"
        case Call(operation=operation):
            usual = operation.declared_options()
            own = (f"{k}={x!r}" for k, x in operation.options().items() if x != usual[k].default)
            return f"{operation.name}({', '.join([*operands, *own])})"
    return " @ ".join(operands)
