import pytest
from op_arrays import LIBRARIES, RUNGS, Library

pytest.register_assert_rewrite("op_checks")


@pytest.fixture(params=LIBRARIES)
def lib(request):
    """Each array library on each of its devices."""
    return Library(*request.param)


@pytest.fixture(params=RUNGS)
def kernel(request):
    """Each rung that meets the whole contract."""
    return request.param
