import itsframe
import pytest


@pytest.mark.parametrize("check", itsframe.checks("kernel_mean"), ids=str)
def test_the_contract(check):
    check()
