import re

import pytest

import faulty
import itsframe
from helpers import quick
from itsframe.authoring.subjects import CHECKED
from itsframe.registry import installed

# As in a plugin author's tests, only the contract's own rules look at shapes.
pytestmark = pytest.mark.usefixtures("unchecked_shapes")
BUILT_INS = [(k, name) for k in CHECKED if k != "dataset" for name in installed().names(k)]


def failures(checks):
    found = {}
    for check in checks:
        try:
            check()
        except itsframe.CheckError as error:
            found[check.rule.__name__] = str(error)
    return found


@pytest.mark.parametrize(("kind", "name"), BUILT_INS)
def test_every_built_in_passes(kind, name):
    checks = itsframe.checks(name, kind, **quick(kind, name))
    assert len(checks) >= (3 if kind == "method" else 11)
    assert failures(checks) == {}


def test_the_generated_data_set_passes():
    assert failures(itsframe.checks("mpi", series=60, length=40)) == {}


@pytest.mark.parametrize(
    ("name", "options"),
    [("uwave", {}), ("physionet2012", {}), ("extrasensory", {}), ("ucr", {"name": "PLAID"})],
)
def test_the_real_data_sets_pass(real_data, name, options):
    assert failures(itsframe.checks(name, **options)) == {}


@pytest.mark.parametrize("component", [faulty.MovesItsTensors, faulty.Sums, faulty.Stays])
def test_a_sound_component_passes(component):
    assert failures(itsframe.checks(component)) == {}


@pytest.mark.parametrize(("component", "name"), faulty.FAULTS.items())
def test_a_fault_is_caught_and_its_cure_is_given(component, name):
    found = failures(c for c in itsframe.checks(component) if c.rule.__name__ == name)
    assert re.fullmatch(rf"\w+ \w+: {name} failed\. .+\nTo mend it: .{{40,}}", found[name])


def test_every_check_has_a_fault_that_it_catches():
    for sound in faulty.Sums, faulty.Stays:
        is_data = issubclass(sound, itsframe.Dataset)
        caught = {n for c, n in faulty.FAULTS.items() if issubclass(c, itsframe.Dataset) == is_data}
        assert {check.rule.__name__ for check in itsframe.checks(sound)} == caught


def test_a_failure_gives_both_shapes_or_the_line_at_fault():
    assert "(5, 7), not float32 of (5, 8)" in failures(itsframe.checks(faulty.WrongSize))["shapes"]
    found = failures(itsframe.checks(faulty.ForgetsTheDevice))
    assert list(found) == ["device"]
    assert "faulty.py, line" in found["device"]


def test_the_command(cli):
    assert "All 22 checks passed" in cli("check linear").out  # an imputer and a discriminator
    assert "ok    dataset mpi: split" in cli("check mpi --dataset.series 40").out
    printed = cli(f"check blind --plugin {faulty.__file__}", status=1)
    assert "FAIL  receptor blind: short_fit failed" in printed.out
    assert "1 of 11 checks failed" in printed.err
    assert "Did you mean 'pooled'" in cli("check poled", status=2).err
    assert "needs --dataset.name" in cli("check ucr", status=2).err
