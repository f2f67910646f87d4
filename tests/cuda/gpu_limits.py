"""Which route a case takes on a GPU, and a GPU with the least shared memory."""

from contextlib import contextmanager

from kernel_cases import inputs_for, operation_of

from lacli.backends.cuda_devices import native
from lacli.backends.routes import Machine, choose_route
from lacli.operations import bind


def route_of(name, shape, dtype):
    problem = bind(operation_of(name), inputs_for(name, shape, dtype))
    return choose_route(problem, Machine("baseline", 1, gpu="yes")).name


@contextmanager
def on_a_small_card():
    usual = native().limit_shared_memory(0, 99 << 10)
    try:
        yield
    finally:
        native().limit_shared_memory(0, usual)
