"""`lacli eval --explain`."""

from lacli.backends.formula import FormulaSolver
from lacli.cli import terminal
from lacli.formulas.description import describe_steps, shape_and_dtype
from lacli.pipeline import Request
from lacli.pipeline.run import inputs_of
from lacli.wording import printable


def print_steps(request: Request) -> int:
    with inputs_of(request) as inputs:
        terminal.warn(*inputs.warnings)
        solver = inputs.program.open_solver(request.device, request.threads)
        batch = inputs.batch
    assert isinstance(solver, FormulaSolver)
    terminal.warn(*solver.notices())
    bound = solver.plan.bound.selecting(batch)
    steps = describe_steps(solver.plan.bound)
    lines = [f"batch {batch}"]
    lines += [
        f"input {x.name}: {shape_and_dtype(bound.graph, x.value)}, batch {x.batch}"
        for x in bound.inputs
    ]
    sections = [("once", stage) for stage in solver.once.stages]
    sections += [(f"for each of {x.stage.batch}", x) for x in solver.items.stages]
    for title, stage in sections:
        if own := [steps[x.order] for x in stage.stage.nodes]:
            lines += ["", f"{title}, {stage.description}:", *own]
    if reduced := [x for x in bound.nodes if x.level == "reduced"]:
        steps = describe_steps(bound)
        lines += ["", "over the batch:", *(steps[x.order] for x in reduced)]
    lines.append("")
    for name, (value, _) in bound.written.items():
        axes = batch if value.node.level == "item" else value.node.batch
        verb = "leaves to merge" if request.is_shard and value.node.level == "reduced" else "writes"
        lines.append(f"{verb} {name}: {axes + value.shape} {bound.graph.item(value).dtype}")
    print("\n".join(map(printable, lines)))
    return 0
