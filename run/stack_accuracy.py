"""Prints the figures of docs/stack.md.

    python run/stack_accuracy.py DATA [STUDY...] [--splits 5] [--holdouts 3] [--only NAME,NAME]

DATA holds the networks as NAME.txt.gz and the like, at any depth, and the published splits as seal-NAME/1-train.txt.gz,
1-probe.txt.gz, 1-negatives.txt.gz and so on, with the vertices' terms in words.txt.gz.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

import hpclp

SEAL = tuple(f"seal-{name}" for name in ("usair", "ns", "pb", "yeast", "celegans", "power", "router", "ecoli"))
PAPER_2 = (
    *("jazz", "celegans", "kohonen", "usair", "hamster", "metabolic", "email-manufacturing", "yeast"),
    *("polblogs-lcc", "openflights", "scimet", "fwew", "router", "power", "fwfb"),
)
# The option that makes each network one of its kind. The two-mode ones say so themselves.
KINDS: dict[str, dict[str, Any]] = {
    **{f"weighted/{name}.txt.gz": {"weight": 3} for name in ("usair", "krogan", "collins", "geom")},
    "weighted/hep-th.gml.gz": {"weight": "weight"},
    **{f"directed/{name}": {"directed": True} for name in ("cora.txt.gz", "polblogs.konect.gz")},
    **{
        f"two-mode/{name}": {} for name in ("drug-target-gpcr.tsv", "drug-target-ion-channel.tsv", "uc-forum.konect.gz")
    },
}
FORMULAS = "local,ecn,car,ncc,lp,l3,pa"

Row = dict[str, Any]


class Studies:
    """Each public method is a study, and yields the rows of its table."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._data, self._splits, self._only = options.data, options.splits, options.only
        self._holdouts = options.holdouts

    def seal(self) -> Iterator[Row]:
        """AUC on the SEAL splits"""
        for name in self._chosen(SEAL):
            yield {"graph": name, "auc": self._published(name, "auc")}

    def directed(self) -> Iterator[Row]:
        """Hits@100 on the DirLinkBench splits"""
        for name in self._chosen(("dirlink-cora-ml", "dirlink-citeseer")):
            plain, words = (self._published(name, "hits@100", words, directed=True) for words in (False, True))
            yield {"graph": name, "hits@100": plain, "with words": words}

    def heart(self) -> Iterator[Row]:
        """MRR on the HeaRT splits"""
        for name, words in (("heart-citeseer", False), ("heart-citeseer", True), ("heart-pubmed", False)):
            yield {"graph": name, "words": words, "mrr": self._published(name, "mrr", words)}

    def gowalla(self) -> Iterator[Row]:
        """The best 20 for each user"""
        train, probe = (self._find(f"gowalla/1-{part}.txt.gz") for part in ("train", "probe"))
        result = hpclp.evaluate(train, probe=probe, index="stack", two_mode=True, per_vertex=20, top=0, auc=1000)
        return _rows(result, "vertex_recall", "vertex_ndcg")

    def ddi(self) -> Iterator[Row]:
        """Hits@20 on ogbl-ddi"""
        yield {"graph": "ogbl-ddi", "hits@20": self._published("ogbl-ddi", "hits@20")}

    def time(self) -> Iterator[Row]:
        """The last tenth of the edges"""
        for name, column in (("temporal-collegemsg.txt.gz", 3), ("bitcoin-otc.csv.gz", "time")):
            yield from _rows(hpclp.evaluate(self._find(name), index="stack,ra,pa", time=column), "auc", "precision")

    def top(self) -> Iterator[Row]:
        """Precision at 100 on paper 2's networks"""
        for name in self._chosen(PAPER_2):
            result = self._held_out(f"papers/{name}.txt.gz", "stack,ra,ecn,l3", repeats=self._holdouts, auc=1000)
            yield {"graph": name, **dict(zip(result["index"], result["precision"], strict=True))}

    def degree(self) -> Iterator[Row]:
        """AUC with --negatives degree"""
        for name in self._chosen(PAPER_2):
            result = self._held_out(f"papers/{name}.txt.gz", "stack,ra", negatives="degree")
            yield {"graph": name, **dict(zip(result["index"], result["auc"], strict=True))}

    def kinds(self) -> Iterator[Row]:
        """Holdouts of weighted, directed and two-mode networks, beside the best formula in each column"""
        for name in self._chosen(KINDS):
            how, row = KINDS[name], Row(graph=name)
            held_out = partial(self._held_out, name, repeats=self._holdouts)
            sweep = {"motif": "any,path,out,in"} if "directed" in how else {"weight_power": "0,1"} if how else {}
            results = {
                "stack": held_out("stack", **how),
                "formula": held_out(FORMULAS if how else "lp,l3,pa", **how, **sweep),
            }
            if "weight" in how:
                results["unweighted"] = held_out("stack")
            for metric, (title, result) in itertools.product(("auc", "precision"), results.items()):
                row[f"{metric}, {title}"] = result[metric].max()
            yield row

    def large(self) -> Iterator[Row]:
        """One holdout of larger networks"""
        for name in self._chosen(("ca-astroph", "soc-epinions1", "com-dblp")):
            result = self._held_out(f"{name}.txt.gz", "stack,ra")
            yield from _rows(result, "auc", "average_precision", "precision", "coverage")

    def seeds(self) -> Iterator[Row]:
        """The links that two seeds share among their best 50 on the Krogan proteins"""
        results = (hpclp.predict(self._find("krogan.txt.gz"), index="stack", top=50, seed=seed) for seed in range(5))
        best = [{link[:2] for link in result.edges()} for result in results]
        for one, other in itertools.combinations(range(len(best)), 2):
            yield {"graph": f"krogan, seeds {one} and {other}", "shared": len(best[one] & best[other])}

    def _chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self._only or any(part in name for part in self._only.split(","))]

    def _find(self, pattern: str) -> Path:
        found = next(self._data.rglob(pattern), None)
        if found is None:
            raise SystemExit(f"{pattern} is not under {self._data}")
        return found

    def _published(self, name: str, metric: str, words: bool = False, **how: Any) -> float:
        """The mean over the splits of a benchmark."""
        values = []
        for train in sorted(self._find(name).glob("*-train.txt.gz"))[: self._splits]:
            given = {part: train.with_name(train.name.replace("train", part)) for part in ("probe", "negatives")}
            attributes = train.with_name("words.txt.gz") if words else None
            values.append(hpclp.evaluate(train, index="stack", attributes=attributes, **given, **how)[metric][0])
        return float(np.mean(values))

    def _held_out(self, name: str, index: str, **how: Any) -> hpclp.Result:
        return hpclp.evaluate(self._find(name), index=index, holdout=0.1, **how)


def _rows(result: hpclp.Result, *metrics: str) -> Iterator[Row]:
    return ({column: row.get(column) for column in ("graph", "index", *metrics)} for row in result.rows())


def main() -> None:
    names = [name for name in vars(Studies) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--splits", type=int, default=5, help="the most splits of a published benchmark")
    parser.add_argument("--holdouts", type=int, default=3, help="the random splits in `top` and `kinds`")
    parser.add_argument("--only", help="only the networks whose names hold one of these texts")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(names):
        parser.error(f"there is no study {', '.join(sorted(unknown))}. Choose from {', '.join(names)}")
    for name in options.studies:
        study = getattr(Studies(options), name)
        print(f"{study.__doc__}\n\n{tabulate(list(study()), 'keys', 'github', floatfmt='.4f')}\n", flush=True)


if __name__ == "__main__":
    main()
