"""The contract, as checks that `itsframe check` and pytest can both run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from itsframe.authoring import contract, dataset_contract, method_contract
from itsframe.authoring.rig import CPU, Rig
from itsframe.authoring.subjects import kinds_of
from itsframe.config import PLUGIN, Layer, choose, resolve
from itsframe.errors import ItsframeError, UsageError, describe
from itsframe.records import Kind, Record
from itsframe.settings import Settings
from itsframe.training.runtime import runtime

# With steps at observations, a sweep's timelines are padded.
SWEEP = {"plugin": "gru_mean", "times": "observations"}
HOSTS: dict[Kind, dict[str, Any]] = {
    "imputer": {"a sweep": SWEEP, "CAT": None},
    "transition": {"a sweep": SWEEP, "CAT": None},
}
OWN_CHECKS: dict[Kind, Sequence[Callable[[Rig], None]]] = {
    "dataset": dataset_contract.CHECKS,
    "method": method_contract.CHECKS,
}


class CheckError(ItsframeError, AssertionError):
    """What broke, and how to mend it."""


@dataclass(frozen=True)
class Check:
    name: str
    rule: Callable[[Rig], None]
    rigs: dict[str, Rig]

    def __str__(self) -> str:
        return self.name

    def __call__(self) -> None:
        for host, rig in self.rigs.items():
            try:
                with runtime(Settings(), CPU):
                    self.rule(rig)
            except Exception as error:
                seen = error if isinstance(error, contract.Breach) else describe(error)
                where = f"In {host}, " if len(self.rigs) > 1 else ""
                advice = " ".join((self.rule.__doc__ or "").split())
                raise CheckError(
                    f"{self.name} failed. {where}{seen}.\nTo mend it: {advice}"
                ) from error


def checks(plugin: str | type, kind: Kind | None = None, **options: Any) -> list[Check]:
    """Every check of a component, by name or class. Calling one raises `CheckError` if it fails.

    With no `kind`, a name that several kinds have gives the checks of them all.
    """
    return checks_with(plugin, kind, options)


def checks_with(plugin: str | type, kind: Kind | None, options: Layer) -> list[Check]:
    """For a component that has an option named `kind`."""
    name = plugin if isinstance(plugin, str) else Record.of(plugin).name
    kinds = kinds_of(plugin, kind) if isinstance(plugin, str) else [Record.of(plugin).kind]
    found = []
    for each in kinds:
        rules: dict[Callable[[Rig], None], dict[str, Rig]] = {}
        for host, rig in _rigs(each, {PLUGIN: plugin, **options}).items():
            for rule in OWN_CHECKS.get(each) or contract.applicable(rig):
                rules.setdefault(rule, {})[host] = rig
        found += [Check(f"{each} {name}: {r.__name__}", r, hosts) for r, hosts in rules.items()]
    return found


def _rigs(kind: Kind, table: dict[str, Any]) -> dict[str, Rig]:
    """The component in each model that takes it. It may object to one, but not to all."""
    if kind == "method":
        choose(kind, table)
        return {"": Rig(kind, {kind: table})}
    rigs = {
        host: Rig(kind, {"model": model, kind: table})
        for host, model in HOSTS.get(kind, {"CAT": None}).items()
    }
    accepted, refusals = {}, []
    for host, rig in rigs.items():
        try:
            resolve(rig.layer)
            accepted[host] = rig
        except UsageError as refusal:
            refusals.append(refusal)
    if not accepted:
        raise refusals[0]
    return accepted
