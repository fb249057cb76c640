"""Small neural networks. Their mean is smooth in the features, so a few examples suffice to order the very top.

Each has two hidden layers of `LANES` rectified units, and a constant input instead of biases. The products come from a
kernel, because BLAS would round a row according to its place in a batch and to the number of threads.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.base.hashing import salt_for
from hpclp.base.jit import inlined, kernel, u64
from hpclp.engine.vector_blocks import LANES, add_scaled, empty_block, load_row, store_row, zero_lanes

# Not a power of two, whose rows would compete for the same places in the cache.
_BATCH = 240
_EPOCHS, _LEAST_STEPS = 3, 200
_LEARNING_RATE, _WARM_UP_STEPS, _WEIGHT_DECAY = 0.004, 50, 0.05
# Noise on the inputs keeps a network from recognising single vertices by their exact features.
_NOISE, _NOISE_OFFSETS = 0.35, 2**16
_SAMPLE = 8192
# A feature gives two inputs, each linear up to a unit and logarithmic beyond. Of its values other than 0, these shares
# exceed the units. The large unit serves the top of a ranking, and the small one its bottom.
_ABOVE_UNITS = (0.2, 0.9)
_LEAST_UNIT, _LEAST_SPREAD = 1e-20, 1e-6
_PAIRS_AT_ONCE = 64
# The points at which slopes are taken, as shares of the way from the mean example to a pair.
_WAY = (np.arange(8, dtype=np.float32) + 0.5) / 8
_BITS_OF_ONE, _PER_OCTAVE = np.float32(1).view(np.int32), np.float32(2.0**-23)


class Scales(NamedTuple):
    """For each input, what makes it from its feature, with a mean of 0 and a variance of 1."""

    per_unit: Array
    centre: Array
    per_spread: Array
    least: Array
    greatest: Array
    """A value beyond those of the examples counts as the nearest among them, so that nothing is extrapolated."""

    @classmethod
    def of(cls, examples: Array) -> "Scales":
        sample = np.ascontiguousarray(examples[:: len(examples) // _SAMPLE + 1].T)
        sizes = np.sort(np.nan_to_num(np.abs(sample)))
        places = -1 - np.outer(_ABOVE_UNITS, np.count_nonzero(sizes, axis=1)).astype(int)
        units, copies = sizes[np.arange(len(sizes)), places].reshape(-1), len(_ABOVE_UNITS)
        bounds = (np.tile(np.nan_to_num(extreme.reduce(examples)), copies) for extreme in (np.fmin, np.fmax))
        unscaled = cls(1 / np.where(units > _LEAST_UNIT, units, 1), np.zeros_like(units), np.ones_like(units), *bounds)
        logs = np.ma.array(unscaled.inputs(sample)[:-1], np.float64, mask=np.tile(np.isnan(sample), (copies, 1)))
        centre, spread = logs.mean(axis=1).filled(0), logs.std(axis=1).filled(0)
        per_spread = ratio(spread > _LEAST_SPREAD, spread)
        return unscaled._replace(centre=centre.astype(np.float32), per_spread=per_spread.astype(np.float32))

    def inputs(self, features: Array) -> Array:
        """`features` has a row per feature and a column per pair. The result has a last row of ones."""
        inputs = np.ones((len(self.centre) + 1, features.shape[1]), np.float32)
        _standardise_all(self, np.ascontiguousarray(features), inputs)
        return inputs


class Networks(NamedTuple):
    scales: Scales
    weights: Array
    """For each network, a row per input, then a row per unit of the first layer, and a last row for the output."""
    intercept: float

    @classmethod
    def fit(cls, examples: Array, is_hidden: Array, log_priors: Array, count: int, seed: int) -> "Networks":
        """Of the log-odds among all pairs, which exceed those among the examples by `log_priors`."""
        scales, examples = Scales.of(examples), np.ascontiguousarray(examples)
        intercept = float(log_priors.mean() + np.log((is_hidden.sum() + 1) / ((~is_hidden).sum() + 1)))
        offsets, labels = (intercept - log_priors).astype(np.float32), is_hidden.astype(np.float32)
        generators = (np.random.default_rng(salt_for(seed, "network", number)) for number in range(count))
        return cls(
            scales, np.stack([_trained(examples, scales, labels, offsets, rng) for rng in generators]), intercept
        )

    @classmethod
    def constant(cls, features: int, log_odds: float) -> "Networks":
        inputs = len(_ABOVE_UNITS) * features
        scales = Scales(*np.zeros((len(Scales._fields), inputs), np.float32))
        return cls(scales, np.zeros((1, inputs + LANES + 2, LANES), np.float32), log_odds)

    def tables(self) -> dict[str, Columns]:
        """All of it as plain arrays, for a file."""
        return {
            "scales": self.scales._asdict(),
            "networks": {"weight": self.weights.reshape(-1)},
            "intercept": {"log_odds": np.array([self.intercept])},
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, Columns], features: int) -> "Networks":
        """Raises KeyError, IndexError or ValueError if they do not suit so many features."""
        inputs = len(_ABOVE_UNITS) * features
        scales = Scales(*(np.array(tables["scales"][name], np.float32).reshape(inputs) for name in Scales._fields))
        weights = np.array(tables["networks"]["weight"], np.float32).reshape(-1, inputs + LANES + 2, LANES)
        if not len(weights):
            raise ValueError("there is no network")
        return cls(scales, weights, float(tables["intercept"]["log_odds"][0]))

    def log_odds(self, features: Array) -> Array:
        """`features` has a row per feature and a column per pair."""
        sums, inputs = np.zeros(features.shape[1]), np.ones((len(self.scales.centre) + 1, _PAIRS_AT_ONCE), np.float32)
        first, second, total = np.split(empty_block(3 * _PAIRS_AT_ONCE, np.float32), 3)
        weights = empty_block(self.weights.size // LANES, np.float32).reshape(self.weights.shape)
        weights[:] = self.weights
        _sum_outputs(self.scales, weights, features, inputs, first, second, total, sums)
        return sums / len(self.weights) + self.intercept

    def effects(self, features: Array) -> Array:
        """What each feature adds to the log-odds on the way from the mean example to a pair: integrated gradients."""
        inputs = self.scales.inputs(features)
        slopes, ones = np.zeros((features.shape[1], len(inputs) - 1)), np.ones(features.shape[1], np.float32)
        for weights in self.weights:
            at_mean, at_pair = weights[len(inputs) - 1], _product(inputs.T, weights)
            first_slopes = np.zeros_like(at_pair)
            for share in _WAY:
                first = np.maximum(at_mean + share * (at_pair - at_mean), 0)
                first_slopes += _backward(weights, first, _second_layer(weights, first), ones)[0]
            for start in range(0, slopes.shape[1], LANES):
                part = slopes[:, start : start + LANES]
                part += _product(first_slopes, weights[start : start + LANES].T.copy())[:, : part.shape[1]]
        effects = slopes.T * inputs[:-1] / (len(self.weights) * len(_WAY))
        return np.asarray(effects.reshape(len(_ABOVE_UNITS), *features.shape).sum(axis=0))


def _trained(examples: Array, scales: Scales, labels: Array, offsets: Array, rng: np.random.Generator) -> Array:
    """The weights that Adam finds for the logistic loss, with a learning rate that falls to 0."""
    width, steps = len(scales.centre) + 1, max(_EPOCHS * len(examples) // _BATCH, _LEAST_STEPS)
    weights = rng.standard_normal((width + LANES + 1, LANES), np.float32) / LANES**0.5
    weights[:width] *= (LANES / width) ** 0.5
    noise = _NOISE * rng.standard_normal(width * _BATCH + _NOISE_OFFSETS, np.float32)
    mean, mean_square = np.zeros((2, *weights.shape), np.float32)
    for step, chosen in enumerate(_batches(len(examples), steps, rng), 1):
        inputs = scales.inputs(examples.take(chosen, axis=0).T)
        inputs[:-1] += noise[rng.integers(_NOISE_OFFSETS) :][: inputs.size - _BATCH].reshape(-1, _BATCH)
        gradient = _gradient(weights, inputs.T, labels[chosen], offsets[chosen])
        rate = _LEARNING_RATE * min(step / _WARM_UP_STEPS, 1) * (1 - step / steps)
        _adam_step(
            gradient.reshape(-1), np.float32(rate), mean.reshape(-1), mean_square.reshape(-1), weights.reshape(-1)
        )
    return weights


def _batches(examples: int, steps: int, rng: np.random.Generator) -> Iterator[Array]:
    epochs = -(-steps * _BATCH // examples)
    return iter(np.concatenate([rng.permutation(examples) for _ in range(epochs)])[: steps * _BATCH].reshape(steps, -1))


def _gradient(weights: Array, batch: Array, labels: Array, offsets: Array) -> Array:
    """Of the summed logistic loss."""
    first = _product(batch, weights, rectified=True)
    second = _second_layer(weights, first)
    errors = (1 + np.tanh((np.einsum("ij,j->i", second, weights[-1]) + offsets) / 2)) / 2 - labels
    first_slopes, second_slopes = _backward(weights, first, second, errors)
    layers = _product(batch.T, first_slopes), _product(first.T, second_slopes), _product(errors[None], second)
    return np.concatenate(layers)


def _second_layer(weights: Array, first: Array) -> Array:
    return _product(first, weights[-LANES - 1 :], rectified=True)


def _backward(weights: Array, first: Array, second: Array, errors: Array) -> tuple[Array, Array]:
    """The slopes of the output at the sums that go into the two layers, each times its pair's error."""
    second_slopes = _product(errors[:, None], weights[-1:])
    _zero_where_inactive(second.reshape(-1), second_slopes.reshape(-1))
    first_slopes = _product(second_slopes, weights[-LANES - 1 : -1].T.copy())
    _zero_where_inactive(first.reshape(-1), first_slopes.reshape(-1))
    return first_slopes, second_slopes


def _product(matrix: Array, block: Array, rectified: bool = False) -> Array:
    product = np.empty((len(matrix), LANES), np.float32)
    _multiply_all(matrix, block, rectified, product)
    return product


@inlined
def _multiply(matrix: Array, block: Array, rectified: bool, product: Array) -> None:
    """`matrix` times the first rows of `block`. Four rows go at once, so that no addition waits for the one before."""
    last = len(matrix) - 1
    for row in range(0, len(matrix), 4):
        rows = u64(row), u64(min(row + 1, last)), u64(min(row + 2, last)), u64(min(row + 3, last))
        one = two = three = four = zero_lanes(block)
        for column in range(matrix.shape[1]):
            lanes = load_row(block, column)
            one = add_scaled(one, matrix[rows[0], column], lanes)
            two = add_scaled(two, matrix[rows[1], column], lanes)
            three = add_scaled(three, matrix[rows[2], column], lanes)
            four = add_scaled(four, matrix[rows[3], column], lanes)
        store_row(product, rows[0], one)
        store_row(product, rows[1], two)
        store_row(product, rows[2], three)
        store_row(product, rows[3], four)
    for row in range(len(product) if rectified else 0):
        for lane in range(LANES):
            product[row, lane] = product[row, lane] if product[row, lane] > 0 else np.float32(0)


@inlined
def _standardise(scales: Scales, features: Array, start: int, inputs: Array) -> None:
    """For the pairs from `start` on. The bits of a float rise nearly as its logarithm, and cost nothing to take."""
    for at in range(len(scales.centre)):
        values, row = features[at % len(features)][start : start + inputs.shape[1]], inputs[at]
        least, greatest, per_unit = scales.least[at], scales.greatest[at], scales.per_unit[at]
        centre, per_spread = scales.centre[at], scales.per_spread[at]
        for pair in range(len(values)):
            value = values[pair] if values[pair] > least else least
            value = value if value < greatest else greatest
            bits = np.float32(np.float32(1) + abs(value) * per_unit).view(np.int32)
            octaves = np.float32(np.int32(bits - _BITS_OF_ONE)) * _PER_OCTAVE
            standard = ((octaves if value > 0 else -octaves) - centre) * per_spread
            row[pair] = standard if values[pair] == values[pair] else np.float32(0)


@kernel
def _multiply_all(matrix: Array, block: Array, rectified: bool, product: Array) -> None:
    _multiply(matrix, block, rectified, product)


@kernel
def _standardise_all(scales: Scales, features: Array, inputs: Array) -> None:
    _standardise(scales, features, 0, inputs)


@kernel
def _sum_outputs(
    scales: Scales,
    weights: Array,
    features: Array,
    inputs: Array,
    first: Array,
    second: Array,
    total: Array,
    sums: Array,
) -> None:
    for start in range(0, len(sums), _PAIRS_AT_ONCE):
        _standardise(scales, features, start, inputs)
        for pair in range(_PAIRS_AT_ONCE):
            store_row(total, pair, zero_lanes(total))
        for network in range(len(weights)):
            _multiply(inputs.T, weights[network], True, first)
            _multiply(first, weights[network][len(inputs) :], True, second)
            output = weights[network][len(inputs) + LANES]
            for pair in range(_PAIRS_AT_ONCE):
                for lane in range(LANES):
                    total[pair, lane] += second[pair, lane] * output[lane]
        part = sums[start : start + _PAIRS_AT_ONCE]
        for lane in range(LANES):
            for pair in range(len(part)):
                part[pair] += total[pair, lane]


@kernel
def _zero_where_inactive(units: Array, slopes: Array) -> None:
    for unit in range(len(units)):
        slopes[unit] = slopes[unit] if units[unit] > 0 else np.float32(0)


@kernel
def _adam_step(gradient: Array, rate: np.float32, mean: Array, mean_square: Array, weights: Array) -> None:
    # The floor keeps the means of a dead unit from becoming subnormal numbers, which are slow.
    floor, decay = np.float32(1e-12), np.float32(_WEIGHT_DECAY)
    for at in range(len(weights)):
        mean[at] += np.float32(0.1) * (gradient[at] + floor - mean[at])
        mean_square[at] += np.float32(0.01) * (gradient[at] * gradient[at] + floor - mean_square[at])
        weights[at] -= rate * (mean[at] / np.sqrt(mean_square[at]) + decay * weights[at])
