"""The architectures' options, kept apart so that records can name them without torch."""

from pydantic import Field

from itsframe.records import Options


class GlimpseOptions(Options):
    moments: int = Field(3, ge=1, le=1000, description="Moments chosen after the first glimpse.")
