"""How a plugin describes its components, without importing them."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import pluggy
from pydantic import BaseModel, ConfigDict

from itsframe.errors import UsageError

Slot = Literal["receptor", "transition", "policy", "discriminator", "imputer"]
Kind = Literal["model", Slot, "dataset"]
SLOTS: tuple[Slot, ...] = get_args(Slot)
KINDS: tuple[Kind, ...] = get_args(Kind)

hookspec = pluggy.HookspecMarker("itsframe")
hookimpl = pluggy.HookimplMarker("itsframe")


class Options(BaseModel):
    """A component's settings. Each field becomes a flag and a TOML key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class Record:
    """One component that users can choose by name."""

    kind: Kind
    name: str
    summary: str
    target: str
    """The class, as `module:Class`. It is imported only when a run uses it."""
    options: type[Options] = Options
    citation: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """For a model: a config that names a plugin for each of its slots, under the user's own."""
    extra: str = ""
    """The package's optional extra that installs what the class imports."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"'{self.name}' has kind '{self.kind}', not one of {KINDS}")
        if "model" in self.recipe:
            raise ValueError(f"'{self.name}' must set its own defaults in `options`, not `recipe`")

    def load(self) -> Any:
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            message = f"The {self.kind} '{self.name}' failed to load: {error!r}"
            if self.extra and isinstance(error, ImportError):
                message += f'\nIt needs an extra. In a clone: pip install ".[{self.extra}]"'
            raise UsageError(message) from error


class Hooks:
    @hookspec
    def itsframe_records(self) -> Iterable[Record]:
        """Return the components that this plugin offers."""
        raise NotImplementedError
