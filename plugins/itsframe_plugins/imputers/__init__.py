"""Imputers: features of a series at any query times."""

from itsframe import Record

RECORDS = [
    Record(
        "imputer",
        "linear",
        "Straight lines between each channel's observations.",
        f"{__name__}.linear:LinearImputer",
    ),
]
