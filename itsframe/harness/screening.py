"""Looks, on the training split alone, for an input that gives the label away."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import chdtrc, xlogy

from itsframe.data.columns import Floats, Indices, firsts, is_text, lexical_key
from itsframe.data.counting import by_channel, coverage
from itsframe.data.recordings import BLOCK
from itsframe.data.windows import Track
from itsframe.errors import UsageError
from itsframe.nn.batch import Batch
from itsframe.nn.store import Store
from itsframe.reading.layout import Reading
from itsframe.reading.names import listed, matches

DETERMINES = 0.8  # of the label's entropy: with two equal classes, 3 mistakes in 100
CHANCE = 1e-3  # of stopping a run whose inputs say nothing
MOST_CASES = 5000
MOST_LEVELS = 64  # of a channel that may be a code for the label
QUICK_BINS = 32  # for each class, in a first look that clears most inputs


class Cases(NamedTuple):
    labels: Indices
    independent: int
    """How many of them are separate evidence. Overlapping windows of one label count as one."""


class Suspect(NamedTuple):
    name: str
    what: str
    values: NDArray[Any]
    cases: Cases
    is_leak: bool = True
    """Or else it is a measurement, which may well be a strong signal."""


def screen(store: Store, reading: Reading) -> list[str]:
    """Raise if an input leaks the label. Return a note for each that is merely strong."""
    allowed = reading.layout.options.get("allow", ())
    suspects = [s for s in _suspects(store, reading) if not matches(s.name, allowed)]
    leaks, notes, doubtful = dict[str, str](), [], []
    for suspect in suspects:
        share, is_sure = explained(suspect.values, suspect.cases, len(suspects))
        finding = f"{suspect.what} explains {share:.0%} of the label's uncertainty in training"
        if share and is_sure and suspect.is_leak:
            leaks.setdefault(suspect.name, finding)
        elif share and is_sure:
            notes.append(f"A strong signal: {finding}.")
        elif share and suspect.is_leak:
            doubtful.append(suspect.name)
    if doubtful:
        notes.append(
            f"These all but determine the label in training, but on too few independent cases to "
            f"tell a leak from chance: {listed(dict.fromkeys(doubtful))}."
        )
    if leaks:
        names = ",".join(leaks)
        raise UsageError(
            f"This looks like a leak: {'; '.join(leaks.values())}. Leave it out with --data.ignore "
            f"'{names}'; or, if it is known before the label is, add --data.allow '{names}'."
        )
    return notes


def explained(values: NDArray[Any], cases: Cases, tried: int) -> tuple[float, bool]:
    """The share of the label's entropy that the values remove, or 0 if that is not high; and
    whether it is beyond chance."""
    labels = np.unique(cases.labels, return_inverse=True)[1]
    classes, choices = labels.max() + 1, 0.0
    distinct, bins = np.unique(values, return_inverse=True)
    if not is_text(values) and len(distinct) > classes + 1:
        information, entropy = _information(bins * QUICK_BINS * classes // len(distinct), labels)
        if information < DETERMINES / 2 * entropy:
            return 0.0, False
        from sklearn.tree import DecisionTreeClassifier  # slow to import, and seldom needed here

        ranks = np.where(np.isnan(values), -1, bins)[:, None]
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=classes + 1, random_state=0
        )
        bins = np.unique(tree.fit(ranks, labels).apply(ranks), return_inverse=True)[1]
        choices = bins.max() * np.log(len(distinct))  # of where to cut
    # A G-test, whose statistic is `freedom` on average when there is nothing to find.
    (information, entropy), freedom = _information(bins, labels), bins.max() * (classes - 1)
    statistic, most = (2 * cases.independent * nats for nats in (information, entropy))
    if not freedom or statistic - freedom < DETERMINES * (most - freedom) or most <= freedom:
        return 0.0, False
    return statistic / most, bool(chdtrc(freedom, statistic) <= CHANCE / tried * np.exp(-choices))


def _information(bins: Indices, labels: Indices) -> tuple[float, float]:
    """Their mutual information, and the labels' entropy."""
    classes = labels.max() + 1
    table = np.bincount(bins * classes + labels, minlength=(bins.max() + 1) * classes)
    shares = table.reshape(-1, classes) / len(labels)
    entropy, of_bins, joint = (-xlogy(p, p).sum() for p in (shares.sum(0), shares.sum(1), shares))
    return float(entropy + of_bins - joint), float(entropy)


def _suspects(store: Store, reading: Reading) -> Iterator[Suspect]:
    series, profile = store.series, store.profile
    rows = np.sort(np.random.default_rng(0).permutation(len(series))[:MOST_CASES])
    labels = profile.encode(series)[rows]
    if "reach" in series.notes:
        independent = len(firsts(series.recording[rows] * len(profile.classes) + labels))
    else:
        groups = rows if series.groups is None else series.groups[rows]
        independent = len(set(zip(groups, labels, strict=True)))
    cases = Cases(labels, independent)
    for name, column in series.static.items():
        yield Suspect(name, f"the static covariate '{name}'", column[rows], cases)

    counts, least, greatest, last = _channel_facts(store, rows)
    families = _families(profile.channels, reading)
    owners = {n: name for name, members in families.items() for n in members}
    for name, members in families.items():
        held = counts[:, members]
        commonest = np.where(held.any(axis=1), held.argmax(axis=1), -1).astype(str)
        yield Suspect(name, f"the category of '{name}'", commonest, cases)
    for n, name in enumerate(profile.channels):
        seen, several = counts[:, n] > 0, counts[:, n] > 1
        yield Suspect(
            owners.get(n, name), f"whether '{name}' is observed at all", seen * 1.0, cases
        )
        levels = len(np.unique([least[seen, n], greatest[seen, n]]))
        constant = several.mean() > 0.5 and (least[several, n] == greatest[several, n]).all()
        is_copy = constant or levels <= len(profile.classes) + 1
        facts = {"last": last} | ({"least": least, "greatest": greatest} if is_copy else {})
        for fact, values in facts.items() if levels > 1 else ():
            known = np.where(seen, values[:, n], np.nan)
            yield Suspect(name, f"the {fact} value of '{name}'", known, cases, is_copy)
    if reading.track is not None:
        yield from _copies(store, reading.track, reading)


def _channel_facts(store: Store, rows: Indices) -> tuple[NDArray[Any], ...]:
    """Each channel's count and its least, greatest and last value, as (series, channels)."""
    facts = []
    size = max(BLOCK // round(sum(store.profile.mean_counts) + len(store.profile.channels)), 1)
    for part in torch.as_tensor(rows, device=store.device).split(size):
        batch = Batch(store, part)
        last = batch.neighbours(torch.ones(len(batch), 1, device=store.device))[0].value[..., 0]
        segment, seen = batch.flat()
        extremes = [
            last.flatten().scatter_reduce(0, segment, seen.value, how) for how in ("amin", "amax")
        ]
        facts.append(torch.stack([batch.count(), *(each.view_as(last) for each in extremes), last]))
    return tuple(torch.cat(facts, dim=1).cpu().numpy())


def _families(channels: tuple[str, ...], reading: Reading) -> dict[str, list[int]]:
    """The channels that stand for the categories of one variable."""
    families = {
        name: [n for n, channel in enumerate(channels) if channel.startswith(f"{name}=")]
        for name in reading.layout.categorical
    }
    return {name: members for name, members in families.items() if members}


def _copies(store: Store, track: Track, reading: Reading) -> Iterator[Suspect]:
    """Channels of few values, against the label at the very same time."""
    series, names = store.series, store.series.recordings.channels
    places, step = lexical_key(track.recording, track.time), len(track.time) // MOST_CASES + 1
    found = []
    for rows, block in series.blocks():
        flat, recordings = block.recordings, np.unique(series.recording[rows])
        own = lexical_key(recordings[flat.owners()], flat.time)
        at = places.searchsorted(own).clip(max=len(places) - 1)
        kept = (places[at] == own) & (at % step == 0) & (coverage(block) > 0)
        found.append((at[kept], flat.channel[kept], flat.value[kept]))
    at, channel, value = map(np.concatenate, zip(*found, strict=True))
    times, at = np.unique(at, return_inverse=True)
    labels = track.label[times]
    cases = Cases(labels, len(firsts(lexical_key(track.recording[times], labels))))
    family = {n: name for name, members in _families(names, reading).items() for n in members}
    columns: dict[str, Floats] = {}
    for n, own_rows in by_channel(channel):
        if names[n] in store.profile.channels:
            column = columns.setdefault(family.get(n, names[n]), np.full(len(times), np.nan))
            column[at[own_rows]] = n if n in family else value[own_rows]
    for name, column in columns.items():
        if len(np.unique(column)) <= max(2 * len(store.profile.classes), MOST_LEVELS):
            yield Suspect(name, f"'{name}', at the label's own time,", column.astype(str), cases)
