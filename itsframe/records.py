"""How a plugin describes its components, without importing them."""

import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict

from itsframe.errors import UsageError

Slot = Literal["receptor", "transition", "policy", "discriminator", "imputer"]
Kind = Literal["model", Slot, "dataset", "reader", "logger", "method"]
SLOTS: tuple[Slot, ...] = get_args(Slot)
KINDS: tuple[Kind, ...] = get_args(Kind)
CHOSEN: tuple[Kind, ...] = tuple(kind for kind in KINDS if kind not in ("reader", "method"))
"""The kinds that a config names. A reader follows from each file, and no run has a method."""

API_VERSION = 1


class Options(BaseModel):
    """A component's settings. Each field becomes a flag and a TOML key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class Search:
    """In an option's `Annotated` type, the values that `tune` tries: a range, or choices.

    A range is of whole numbers if both its ends are.
    """

    low: float = 0
    high: float = 1
    log: bool = False
    choices: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Record:
    """One component that users can choose by name."""

    kind: Kind
    name: str
    summary: str
    target: str | type
    """The class. Given as `module:Class`, it is imported only when a run uses it."""
    options: type[Options] = Options
    citation: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """For a model: a config that names a plugin for each of its slots, under the user's own."""
    extra: str = ""
    """The package's optional extra that installs what the class imports."""
    traits: Collection[str] = ()
    """Facts that other components' objections may ask about."""
    objection: Callable[[Mapping[Kind, "Record"]], str | None] | None = None
    """Given all that a run has chosen, why this component cannot work with it, if it cannot."""
    suffixes: Collection[str] = ()
    """For a reader: the endings of its files, in lower case, as in ".csv"."""
    api: int = 1
    """The version of the plugin interface that it was written for."""

    def __post_init__(self) -> None:
        if self.api != API_VERSION:
            raise ValueError(
                f"'{self.name}' is written for plugin API {self.api}, but this itsframe has API "
                f"{API_VERSION}. Upgrade whichever is older."
            )
        if self.kind not in KINDS:
            raise ValueError(f"'{self.name}' has kind '{self.kind}', not one of {KINDS}")
        if not isinstance(self.name, str) or not re.fullmatch(r"[^/\s]+", self.name):
            raise ValueError(f"{self.name!r} is not a name: it must be one word, with no slash")
        if not isinstance(self.summary, str) or not isinstance(self.citation, str):
            raise TypeError(f"the summary and citation of '{self.name}' must be text")
        if not (isinstance(self.options, type) and issubclass(self.options, Options)):
            raise TypeError(f"the options of '{self.name}' must be a subclass of itsframe.Options")
        if "model" in self.recipe:
            raise ValueError(f"'{self.name}' must set its own defaults in `options`, not `recipe`")

    @classmethod
    def of(cls, component: type) -> Self:
        """The record that a class implies, by its base, name, docstring and inner `Options`."""
        if (kind := getattr(component, "plugin_kind", None)) is None:
            raise UsageError(
                f"{component.__name__} must subclass an interface, such as itsframe.Receptor."
            )
        name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", component.__name__).lower()
        summary = (component.__doc__ or "").strip().partition("\n")[0]
        details = {
            k: getattr(component, k)
            for k in ("traits", "recipe", "suffixes")
            if hasattr(component, k)
        }
        return cls(
            kind, name, summary, component, getattr(component, "Options", Options), **details
        )

    def load(self) -> Any:
        if isinstance(self.target, type):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            message = f"The {self.kind} '{self.name}' failed to load: {error!r}"
            if self.extra and isinstance(error, ImportError):
                message += f'\nIt needs an extra. In a clone: pip install ".[{self.extra}]"'
            raise UsageError(message) from error
