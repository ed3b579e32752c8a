"""Models: an architecture, with a plugin in each of its slots."""

from itsframe import GlimpseOptions, Record
from itsframe_plugins.citations import CAT

CAT_RECIPE = {
    "receptor": "sqexp_interp",
    "transition": "gru",
    "policy": "reinforce",
    "discriminator": "linear",
    "imputer": "linear",
}

RECORDS = [
    Record(
        "model",
        "cat",
        "Learns where to look in a long series, and classifies it from a few glimpses.",
        "itsframe:Glimpse",
        GlimpseOptions,
        CAT,
        CAT_RECIPE,
    ),
    Record(
        "model",
        "cat_no_moment",
        "CAT with its glimpses at random moments.",
        "itsframe:Glimpse",
        GlimpseOptions,
        CAT,
        CAT_RECIPE | {"policy": "random"},
    ),
]
