import charset_normalizer

from itsframe import File

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of trust


def as_utf8(file: File) -> bytes:
    # A table of numbers looks like a mess to the library, so no score is too high.
    matches = charset_normalizer.from_bytes(
        file.content, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or b"\0" in (
        text := match.raw if match.encoding == "utf_8" else match.output()
    ):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return bytes(text)
