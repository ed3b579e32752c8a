"""Tells loggers how a run is going. One that fails is dropped, and the run goes on."""

import sys
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

from itsframe.config import Config
from itsframe.errors import describe
from itsframe.hooks import Event, Stage, plugin_manager
from itsframe.registry import installed


class Listeners:
    def __init__(self, config: Config, folder: Path | None) -> None:
        self._config, self._folder, self._running = config, folder, False
        chosen = [config.choices["logger"].build()] if "logger" in config.choices else []
        self._hooks = []
        for plugin in *installed().plugins, *chosen:
            manager = plugin_manager()  # one each, as pluggy stops a call at its first error
            manager.register(plugin)
            if manager.hook.itsframe_event.get_hookimpls():
                self._hooks.append(manager.hook.itsframe_event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            self.tell("abort")

    def tell(self, stage: Stage, values: Mapping[str, Any] | None = None) -> None:
        self._running = stage in ("start", "epoch")
        for hook in list(self._hooks):
            event = Event(stage, deepcopy(values or {}), self._config.to_dict(), self._folder)
            try:
                hook(event=event)
            except Exception as error:
                self._hooks.remove(hook)
                print(f"A logger failed, and is switched off: {describe(error)}", file=sys.stderr)
