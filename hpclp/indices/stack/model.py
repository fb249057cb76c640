"""Learns from splits inside the training graph how likely a pair is to be a hidden edge."""

from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.indices.stack.examples import Rates, draw_examples, rates_for
from hpclp.indices.stack.features import Features
from hpclp.indices.stack.plan import Plan
from hpclp.indices.stack.trees import Trees, boost
from hpclp.indices.training import Training
from hpclp.mpi.progress import Progress


@dataclass(frozen=True)
class Model:
    trees: Trees
    rates: Rates
    gains: dict[str, float]
    """For each feature, its share of what the trees gained."""

    def probabilities(self, features: Columns) -> Array:
        from scipy.special import expit

        among_examples = self.trees.log_odds(np.stack(list(features.values())))
        return expit(among_examples + np.log(self.rates.prior_odds(features["pa"], features["ra"])))


def learn(training: Training, plan: Plan) -> Model:
    """Collective. Rank 0 fits the trees, on examples whose order does not depend on the ranks."""
    ranks = training.graph.ranks
    rates = rates_for(training.graph, plan.positives, plan.draws)
    names, features, is_hidden = _examples(training, plan, rates)
    with ranks.phase("learn"):
        model = None
        if ranks.is_root:
            # A graph of a few edges may give nothing to tell apart. The rates then rank its pairs by `ra` and `pa`.
            has_both = 0 < is_hidden.sum() < len(is_hidden)
            booster = boost(features, is_hidden, plan.trees, training.settings.seed) if has_both else None
            gains = booster.feature_importance("gain") if booster else np.zeros(len(names))
            model = Model(Trees.of(booster), rates, dict(zip(names, ratio(gains, gains.sum()).tolist(), strict=True)))
        return ranks.broadcast(model)  # type: ignore[return-value]


def _examples(training: Training, plan: Plan, rates: Rates) -> tuple[list[str], Array, Array]:
    """The names of the features, and on rank 0 a row of them and a label for each example."""
    ranks, rows, labels = training.graph.ranks, [], []
    with Progress(ranks, "stack: inner splits", plan.splits) as progress:
        for number in range(plan.splits):
            with ranks.phase("split"):
                examples = draw_examples(training.graph, rates, training.settings.seed, number)
            batches = list(Features(training.on(examples.graph), plan.walk_steps).in_batches(examples.pairs))
            rows.append(ranks.gather(np.concatenate([np.column_stack(list(batch.values())) for batch in batches])))
            labels.append(ranks.gather(examples.is_hidden))
            progress.advance()
    return list(batches[0]), np.concatenate(rows), np.concatenate(labels)
