"""The record and its options. They import no torch, so `itsframe --help` stays quick."""

import itsframe
from pydantic import Field


class Options(itsframe.Options):
    width: float = Field(0.5, gt=0, le=1, description="The window, as a fraction of the span.")
    kernels: int = Field(32, ge=2, le=1000, description="Bell curves across the window.")


@itsframe.hookimpl
def itsframe_records() -> list[itsframe.Record]:
    summary = "Each channel's mean under a row of bell curves."
    target = "itsframe_example.kernel_mean:KernelMean"
    return [itsframe.Record("receptor", "kernel_mean", summary, target, Options, traits={"smooth"})]
