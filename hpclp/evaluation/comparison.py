"""Whether a lead is more than noise: paired tests over the splits of a graph, and rank tests across graphs.

Everything here is worked out from the table of `evaluate` and its groups, so it serves saved results too.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio

DEFAULT_METRIC = "auc"
LEVEL = 0.05  # of the critical difference

# For each of them, higher is better.
METRICS = {
    "auc": "AUC",
    "average_precision": "average precision",
    "precision": "precision {top}",
    "recall": "recall {top}",
    "mrr": "MRR",
    **{f"hits@{places}": f"Hits@{places}" for places in (1, 3, 10, 20, 50, 100)},
    "vertex_recall": "recall in each vertex's best {per_vertex}",
    "vertex_ndcg": "NDCG in each vertex's best {per_vertex}",
    "hit_rate": "hit rate in each vertex's best {per_vertex}",
}
# These are always compared and plotted where they were measured, and another only if it is the chosen one.
_MAIN_METRICS = ("auc", "average_precision", "precision", "mrr")
_EXACT_WILCOXON_GRAPHS = 50


def metric_title(metric: str, parameters: Mapping[str, Any]) -> str:
    """Such as "precision at 100"."""
    top = parameters.get("top")
    cut_off = {"probe": "at the probe's size", "mean": "above the mean score"}.get(str(top), f"at {top}")
    return METRICS[metric].format(top=cut_off, per_vertex=parameters.get("per_vertex"))


def main_metrics(table: Columns, chosen: str) -> list[str]:
    """The chosen metric and the main ones, as far as the table has figures for them."""
    return [name for name in dict.fromkeys((chosen, *_MAIN_METRICS)) if name in table and is_set(table[name]).any()]


def is_set(values: Array) -> Array:
    """An empty cell is NaN among numbers, and "" among text."""
    return values != "" if values.dtype == object else ~np.isnan(values)


def parameter_columns(table: Columns) -> list[str]:
    """They stand between the index's name and the first metric."""
    names = list(table)
    return names[names.index("index") + 1 : names.index("auc")]


def swept_parameters(table: Columns) -> dict[str, list[str]]:
    """For each index, the parameters that take several values on one graph."""
    swept: dict[str, list[str]] = {index: [] for index in table["index"]}
    for name in parameter_columns(table):
        filled = is_set(table[name])
        distinct = set(zip(table["graph"][filled], table["index"][filled], table[name][filled], strict=True))
        counts = Counter((graph, index) for graph, index, _ in distinct)
        for index in {index for (_, index), count in counts.items() if count > 1}:
            swept[index].append(name)
    return swept


def row_names(table: Columns) -> Array:
    """Names that tell a graph's rows apart, such as `ra` and `ra-cc alpha=0.5`, and are the same on every graph."""
    swept = swept_parameters(table)

    def setting(name: str, value: str | float) -> str:
        return f"{name}={value}" if isinstance(value, str) else f"{name}={value:.12g}"

    names = [
        " ".join([index, *(setting(name, table[name][row]) for name in swept[index])])
        for row, index in enumerate(table["index"])
    ]
    return np.array(names, object)


def row_grid(table: Columns, metric: str) -> tuple[Array, Array, Array]:
    """The names of the rows and of the graphs that have the metric, and the row of each pair of them or else -1."""
    rows = np.flatnonzero(is_set(table[metric])) if metric in table else np.empty(0, int)
    names, graphs = row_names(table)[rows], table["graph"][rows]
    down, across = ({name: place for place, name in enumerate(dict.fromkeys(side))} for side in (names, graphs))
    grid = np.full((len(down), len(across)), -1)
    for row, name, graph in zip(rows, names, graphs, strict=True):
        grid[down[name], across[graph]] = row
    return np.array(list(down), object), np.array(list(across), object), grid


def is_named(name: str, wanted: str) -> bool:
    """Whether `--against` means this row: by its whole name, or as one of the rows of a swept index."""
    return name.lower() == wanted.lower() or name.lower().startswith(f"{wanted.lower()} ")


def holm(p_values: Array) -> Array:
    """Holm's step-down correction of a family of p-values. NaN is no member of it."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return corrected


def paired_tests(table: Columns, groups: Mapping[str, Columns], chosen: str) -> Columns:
    """The group `comparisons`: a row for each graph, metric and two rows of the table. It needs two splits or more."""
    names, parts = row_names(table), []
    for graph in dict.fromkeys(groups["splits"]["graph"]) if "splits" in groups else ():
        splits, sizes = (_of_graph(groups[name], graph) for name in ("splits", "split_sizes"))
        if len(sizes["split"]) < 2:
            continue
        overlap = float(np.mean(sizes["probe_edges"] / sizes["train_edges"]))
        for metric in main_metrics(splits, chosen):
            values = splits[metric].reshape(len(sizes["split"]), -1)
            measured = ~np.isnan(values).any(axis=0)
            rows, values = splits["row"][: values.shape[1]][measured], values[:, measured]
            one, other = np.triu_indices(len(rows), 1)
            differences = values[:, one] - values[:, other]
            p_values = _corrected_t_test(differences, overlap)
            parts.append(
                {
                    "graph": np.full(len(one), graph, object),
                    "metric": np.full(len(one), metric, object),
                    "index": names[rows[one]],
                    "other_index": names[rows[other]],
                    "difference": differences.mean(axis=0),
                    "p_value": p_values,
                    "p_holm": holm(p_values),
                    "row": rows[one],
                    "other_row": rows[other],
                }
            )
    parts = [part for part in parts if len(part["row"])]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}


def _corrected_t_test(differences: Array, overlap: float) -> Array:
    """The two-sided p-value of each column of differences, which has a row per split.

    The training graphs overlap, so the differences are not independent and a plain t-test would see leads in noise.
    This is Nadeau and Bengio's corrected one, in which `overlap` is the probe's size over the training graph's.
    """
    from scipy.special import stdtr

    splits = len(differences)
    mean, error = differences.mean(axis=0), np.sqrt((1 / splits + overlap) * differences.var(axis=0, ddof=1))
    return np.where((error == 0) & (mean != 0), 0, 2 * stdtr(splits - 1, -np.abs(ratio(mean, error))))


def tests_against(table: Columns, comparisons: Columns, metric: str, against: str | None) -> Columns:
    """The table's columns that test each row against its graph's reference: the best, or the best of `against`."""
    names = row_names(table)
    p_value, p_holm = np.full((2, len(names)), np.nan)
    reference = np.full(len(names), "", object)
    for graph in dict.fromkeys(comparisons["graph"][comparisons["metric"] == metric] if comparisons else ()):
        rows = np.flatnonzero((table["graph"] == graph) & is_set(table[metric]))
        if (position := _reference(names[rows], table[metric][rows], against)) is None:
            continue
        for this, other in (("row", "other_row"), ("other_row", "row")):
            pairs = (comparisons["metric"] == metric) & (comparisons[other] == rows[position])
            p_value[comparisons[this][pairs]] = comparisons["p_value"][pairs]
        p_holm[rows], reference[rows] = holm(p_value[rows]), names[rows[position]]
    tested = np.where(reference != "", metric, "").astype(object)
    return {"p_value": p_value, "p_holm": p_holm, "metric": tested, "against": reference} if tested.any() else {}


@dataclass(frozen=True)
class MeanRanks:
    """Indices compared across graphs, as Demšar (2006) recommends."""

    table: Columns
    """The group `mean_ranks`, best first, with Wilcoxon's signed-rank test of each row against the reference."""
    graphs: int
    friedman_p_value: float | None
    """Whether the indices differ at all. The test needs three of them."""
    critical_difference: float
    """Nemenyi's: two mean ranks that are further apart differ at the level `LEVEL`."""
    left_out: list[str]
    """The rows that lack a figure on some graph."""

    def describe(self, title: str) -> str:
        """`title` is that of the metric."""
        text = f"Mean ranks by {title} over {self.graphs} graphs, where 1 is the best."
        if self.friedman_p_value is not None:
            text += f" Friedman's test of whether the indices differ at all gives p = {self.friedman_p_value:.2g}."
        text += f" The critical difference is {self.critical_difference:.2f} (Nemenyi, at {LEVEL})."
        if self.left_out:
            text += f" Left out, for lack of a figure on some graph: {', '.join(self.left_out)}."
        return text


def rank_across_graphs(table: Columns, metric: str, against: str | None) -> MeanRanks | None:
    """None unless two rows have the metric on each of two graphs or more."""
    names, graphs, grid = row_grid(table, metric)
    everywhere = (grid >= 0).all(axis=1)
    if len(graphs) < 2 or everywhere.sum() < 2:
        return None
    from scipy import stats

    # Equal means can differ in their last bits, and must still tie.
    values = table[metric][grid[everywhere]].round(12)
    mean_ranks = stats.rankdata(-values, axis=0).mean(axis=1)
    order = np.argsort(mean_ranks, kind="stable")
    ranked, values, count = names[everywhere][order], values[order], len(values)
    columns = {"index": ranked, "mean_rank": mean_ranks[order], "mean": values.mean(axis=1)}
    if (reference := _reference(ranked, -mean_ranks[order], against)) is not None:
        differences = (values - values[reference]).round(12)
        p_values = np.array([_wilcoxon(row) for row in differences])
        p_values[reference] = np.nan
        columns |= {"wins": (differences > 0).sum(axis=1), "losses": (differences < 0).sum(axis=1)}
        columns |= {"p_value": p_values, "p_holm": holm(p_values), "against": np.full(count, ranked[reference], object)}
    columns["metric"] = np.full(count, metric, object)

    friedman = None
    if count > 2:
        friedman = float(stats.friedmanchisquare(*values).pvalue) if np.ptp(values, axis=0).any() else 1.0
    quantile = stats.studentized_range.ppf(1 - LEVEL, count, np.inf)
    critical = float(quantile * np.sqrt(count * (count + 1) / (12 * len(graphs))))
    return MeanRanks(columns, len(graphs), friedman, critical, names[~everywhere].tolist())


def _wilcoxon(differences: Array) -> float:
    from scipy.stats import wilcoxon

    differences = differences[differences != 0]
    # Left to choose, SciPy would permute where differences tie, which takes a large share of a second for each test.
    method = "exact" if len(differences) <= _EXACT_WILCOXON_GRAPHS else "approx"
    return float(wilcoxon(differences, method=method).pvalue) if len(differences) else 1.0


def _reference(names: Array, merits: Array, against: str | None) -> int | None:
    """The position of the best of the rows that `against` names, or of all if it is None."""
    eligible = [position for position, name in enumerate(names) if against is None or is_named(name, against)]
    return max(eligible, key=merits.__getitem__, default=None)


def _of_graph(group: Columns, graph: str) -> Columns:
    rows = group["graph"] == graph
    return {name: values[rows] for name, values in group.items()}
