import json
from textwrap import indent
from typing import final

from torch.utils.tensorboard import SummaryWriter

from itsframe import Event, hookimpl
from itsframe_plugins.loggers import TensorBoardOptions


@final
class TensorBoard:
    def __init__(self, options: TensorBoardOptions) -> None:
        self.options = options

    @hookimpl
    def itsframe_event(self, event: Event) -> None:
        values = event.values
        if event.stage == "start":
            # With no folder at all, the writer makes a new one in ./runs.
            folder = self.options.folder or (event.folder and event.folder / "tensorboard")
            self.writer = SummaryWriter(folder and str(folder.expanduser()))
            self.writer.add_text("config", indent(json.dumps(event.config, indent=2), "    "))
        elif event.stage == "epoch":
            for name in values.keys() - {"epoch", "steps"}:
                self.writer.add_scalar(name.replace("_", "/", 1), values[name], values["epoch"])
        else:
            for name, score in values.get("metrics", {}).get("test", {}).items():
                if score is not None:
                    self.writer.add_scalar(f"test/{name}", score, values["best_epoch"])
            self.writer.close()
