from typing import final

import torch

from itsframe import Links, Method, Panel
from itsframe_plugins.methods import NetworkOptions
from itsframe_plugins.methods.cmlp import Cmlp
from itsframe_plugins.methods.var import Var

HELD_OUT, MOST_HELD_OUT = 0.2, 4096
LEAST_GAIN = 0.15  # where the dynamics bend only mildly, a line ranks the links better


@final
class Auto(Method):
    options: NetworkOptions

    def links(self, panel: Panel) -> Links:
        """The trial has one lag, as more let a linear model mimic a smooth non-linear one."""
        rows = panel.usable_rows()
        border = len(rows) - min(int(HELD_OUT * len(rows)), MOST_HELD_OUT)
        trial, errors = self.options.model_copy(update={"lags": 1, "penalties": 2}), []
        for method in Var, Cmlp:
            network, _ = method(trial).fit(panel, rows[:border])
            with torch.no_grad():
                errors.append(float(network(panel, rows[border:])))
        chosen = Cmlp if errors[1] < (1 - LEAST_GAIN) * errors[0] else Var
        return chosen(self.options).links(panel)
