"""The baselines' equations, transcribed slowly and plainly, on a fitted model's own weights."""

import math

import numpy as np
import torch
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator
from torch.nn.functional import relu, softplus

from helpers import observed


class Series:
    """One series: its channels' observations, and what falls in each step of `times`."""

    def __init__(self, batch, row, times=None):
        self.tracks = [observed(batch, row, name) for name in batch.store.profile.channels]
        self.span, self.covariates = batch.span[row].item(), batch.covariates[row]
        if times is None:
            times = sorted({t for times, _ in self.tracks for t in times}) or [0.5]
        self.times = np.array(times)
        cells = [[self._cell(k, *track) for track in self.tracks] for k in range(len(times))]
        self.count, self.x, self.last, self.delta = torch.tensor(cells).float().unbind(2)
        self.m = (self.count > 0).float()

    def _cell(self, step, times, values):
        end = self.times[step]
        start = self.times[step - 1] + 1e-9 if step else end - 1e-9
        inside, earlier = (times > start) & (times <= end + 1e-9), times <= start
        mean = values[inside].mean() if inside.any() else 0
        seen_at, last = (times[earlier][-1], values[earlier][-1]) if earlier.any() else (0, 0)
        return [inside.sum(), mean, last, (end - seen_at) * self.span]

    def each_channel(self, curve):
        columns = [curve(*track) if len(track[0]) else 0 * self.times for track in self.tracks]
        return torch.tensor(np.array(columns).T).float()


def linear(imputer, series, dense):
    return series.each_channel(lambda times, values: np.interp(series.times, times, values))


def mean(imputer, series, dense):
    return series.x


def locf(imputer, series, dense):
    def carried(times, values):
        return [([0, *values[times <= now + 1e-9]])[-1] for now in series.times]

    return series.each_channel(carried)


def spline(imputer, series, dense):
    def cubic(times, values):
        if len(times) == 1:
            return np.full(len(series.times), values[0])
        slopes = PchipInterpolator(times, values).derivative()(times)
        slopes[[0, -1]] = (np.diff(values) / np.diff(times))[[0, -1]]
        return CubicHermiteSpline(times, values, slopes)(series.times.clip(times[0], times[-1]))

    return series.each_channel(cubic)


def decay(imputer, series, dense):
    g, training_mean = torch.exp(-relu(imputer.rate * series.delta + imputer.bias)), 0
    return series.m * series.x + (1 - series.m) * (g * series.last + (1 - g) * training_mean)


def interp_net(imputer, series, dense):
    return ipn(imputer, torch.tensor(series.times).float()[None], *dense)[0]


def time_attention(imputer, series, dense):
    return mtan(imputer, torch.tensor(series.times).float()[None], *dense)[0]


def ipn(imputer, r, t, x, m, transients=True):
    """Reference times (batch, r); times (batch, t); values and mask (batch, t, channels)."""
    squares = (r[:, :, None, None] - t[:, None, :, None]) ** 2
    x, m, present = x[:, None], m[:, None], m.amax(dim=1, keepdim=True)
    rate = softplus(imputer.kernel) * imputer.clock**2

    def smooth(rate):
        log_weights = (-rate * squares).masked_fill(m == 0, -1e30)
        return log_weights.logsumexp(dim=2), (log_weights.softmax(dim=2) * x).sum(dim=2) * present

    log_intensity, trend = smooth(rate)
    mixed = (log_intensity.softmax(dim=2) * trend) @ imputer.mixing
    if not transients:
        return mixed
    return torch.cat([mixed, log_intensity.exp(), smooth(10 * rate)[1] - mixed], dim=2)


def mtan(imputer, r, t, x, m):
    def embed(times, projection):
        angles = times[..., None] * imputer.frequency + imputer.phase
        embedding = torch.cat([angles[..., :1], angles[..., 1:].sin()], dim=-1) @ projection
        return embedding.view(*times.shape, imputer.heads, -1).transpose(1, 2)

    queries, keys = embed(r, imputer.query), embed(t, imputer.key)
    scores = queries @ keys.mT / math.sqrt(keys.shape[-1])
    values, mask = (torch.cat(pair, dim=2)[:, None, None] for pair in ([x, m], [m, m]))
    weights = scores[..., None].masked_fill(mask == 0, -1e30).softmax(dim=3)
    attended = (weights * (values * mask)).sum(dim=3)
    return imputer.output(attended.transpose(1, 2).flatten(2))


def gru_cell(layer, x, h):
    xr, xz, xn = (x @ layer.input_weight + layer.input_bias).chunk(3, dim=-1)
    hr, hz, hn = (h @ layer.state_weight + layer.state_bias).chunk(3, dim=-1)
    r, z = torch.sigmoid(xr + hr), torch.sigmoid(xz + hz)
    return (1 - z) * torch.tanh(xn + r * hn) + z * h


def with_extras(transition, series, features):
    extras = [series.m] * transition.options.mask + [series.delta] * transition.options.since
    return torch.cat([features, *extras], dim=1)


def field(layers, z):
    hidden = relu(z @ layers.hidden_weight + layers.hidden_bias)
    return torch.tanh(hidden @ layers.output_weight + layers.output_bias)


def solve(f, z, options):
    """From 0 to 1. The solver libraries' RK4 is the three-eighths rule."""
    h = 1 / options.substeps
    for _ in range(options.substeps):
        k1 = f(z)
        if options.solver == "rk4":
            k2 = f(z + h * k1 / 3)
            k3 = f(z + h * (k2 - k1 / 3))
            z = z + h * (k1 + 3 * k2 + 3 * k3 + f(z + h * (k1 - k2 + k3))) / 8
        else:
            z = z + h * (f(z + h * k1 / 2) if options.solver == "midpoint" else k1)
    return z


def gru(transition, series, features):
    h = torch.zeros(transition.size)
    for x in with_extras(transition, series, features):
        h = gru_cell(transition.gru, x, h)
    return h


def gru_decay(transition, series, features):
    h, rate = torch.zeros(transition.size), transition.rate
    for x, delta in zip(with_extras(transition, series, features), series.delta, strict=True):
        h = gru_cell(transition.gru, x, h * torch.exp(-relu(rate.weight @ delta + rate.bias)))
    return h


def lstm(transition, series, features):
    h, c, cell = torch.zeros(transition.size), 0, transition.cell
    for x in with_extras(transition, series, features):
        i, f, g, o = (cell.weight_ih @ x + cell.bias_ih + cell.weight_hh @ h + cell.bias_hh).chunk(
            4
        )
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
    return h


def ode_gru(transition, series, features):
    h = torch.zeros(transition.size)
    gaps = np.diff(series.times, prepend=series.times[0]) * series.span
    for x, gap in zip(with_extras(transition, series, features), gaps, strict=True):
        h = solve(lambda h, gap=gap: gap * field(transition.field, h), h, transition.options)
        h = gru_cell(transition.gru, x, h)
    return h


def cde(transition, series, features):
    time = torch.tensor((series.times - series.times[0]) * series.span).float()[:, None]
    usual = torch.tensor(transition.profile.mean_counts).clamp(min=1)
    path = torch.cat([time, series.count.cumsum(0) / usual, features], dim=1)
    z = transition.start(path[0])
    for dx in path.diff(dim=0):
        z = solve(
            lambda z, dx=dx: dx @ field(transition.field, z).view(len(dx), -1),
            z,
            transition.options,
        )
    return z


def sweep(classifier, batch, row):
    """One series' logits, with no batch and no padding."""
    model, choices = classifier.model, classifier.config.choices
    raw = series = Series(batch, row)
    if model.options.times == "grid":
        series = Series(batch, row, np.linspace(0, 1, model.schedule.length))
    dense = torch.tensor(raw.times).float()[None], raw.x[None], raw.m[None]
    imputer, transition = (
        globals()[choices[slot].record.name] for slot in ("imputer", "transition")
    )
    state = transition(model.transition, series, imputer(model.imputer, series, dense))
    return model.discriminator(torch.cat([state, series.covariates])[None])[0]
