"""Results are of the kind that the inputs are."""

import numpy as np
import pytest
from library_cases import CALLS, assert_same_results

from lacli import linalg

A = np.array([[4.0, 1.0], [1.0, 3.0]])


class Marked(np.ndarray):
    pass


@pytest.mark.parametrize("name", [name for name in CALLS if hasattr(np.linalg, name)])
def test_subclasses_come_back_where_numpy_returns_them(name):
    def kinds(module):
        result = CALLS[name](getattr(module, name), A.view(Marked))
        return [*map(type, result if isinstance(result, tuple) else [result])]

    assert kinds(linalg) == kinds(np.linalg)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_stays_a_matrix():
    u, s, vh = linalg.svd(np.matrix(A))
    np.testing.assert_allclose(u * np.diag(s) * vh, A)


def test_inputs_may_be_named_lists_and_tuples():
    assert linalg.solve(b=(2, 4), a=[[2, 0], [0, 2]]).tolist() == [1, 2]


def test_masked_entries_are_missing():
    assert np.isnan(linalg.det(np.ma.masked_equal(A, 3)))


def test_an_array_with_its_own_functions_keeps_them():
    class WithUnits:
        def __array_function__(self, function, types, given, named):
            return function.__name__, named

    assert linalg.svd(WithUnits(), hermitian=True) == ("svd", {"hermitian": True})
    with pytest.raises(TypeError, match="WithUnits"):
        linalg.expm(WithUnits())


@pytest.mark.parametrize("name", CALLS)
def test_tensors(name):
    torch = pytest.importorskip("torch")
    assert_same_results(name, torch.from_numpy, torch.is_tensor, np.asarray)


@pytest.mark.parametrize("name", CALLS)
def test_jax_arrays(name):
    jax = pytest.importorskip("jax")
    cpu = jax.devices("cpu")[0]
    assert_same_results(
        name, lambda x: jax.device_put(x, cpu), lambda x: x.devices() == {cpu}, np.asarray
    )


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_gradients_are_refused():
    torch = pytest.importorskip("torch")
    tensor = torch.eye(2, requires_grad=True)
    with pytest.raises(ValueError, match=r"requires gradients.*detach"):
        linalg.solve(A, tensor)
    assert torch.equal(linalg.inv(tensor.detach()), torch.eye(2))
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(ValueError, match="no derivatives"):
        linalg.inv(forward.make_dual(torch.eye(2), torch.eye(2)))


def test_tracing_and_mixed_libraries_are_refused():
    jax, torch = pytest.importorskip("jax"), pytest.importorskip("torch")
    with pytest.raises(ValueError, match="JAX is tracing"):
        jax.jit(linalg.inv)(A)
    with pytest.raises(TypeError, match="jax and torch"):
        linalg.solve(jax.numpy.eye(2), torch.eye(2))
