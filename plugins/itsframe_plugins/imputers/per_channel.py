from abc import ABC

from itsframe import Imputer, Options, Profile


class PerChannelImputer(Imputer, ABC):
    """Gives one value for each channel."""

    def __init__(self, options: Options, profile: Profile) -> None:
        super().__init__(options, profile)
        self.size = len(profile.channels)
