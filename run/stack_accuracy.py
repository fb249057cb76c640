"""Prints the figures of docs/stack.md.

    python run/stack_accuracy.py DATA [seal heart large top degree time] [--repeats 3]

DATA holds the networks as NAME.txt.gz, at any depth, and the published splits as seal-NAME/1-train.txt.gz,
1-probe.txt.gz, 1-negatives.txt.gz and so on, and likewise heart-NAME.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tabulate import tabulate

import hpclp

SEAL = ("usair", "ns", "pb", "yeast", "celegans", "power", "router", "ecoli")
PAPER_2 = (
    *("jazz", "celegans", "kohonen", "usair", "hamster", "metabolic", "email-manufacturing", "yeast"),
    *("polblogs-lcc", "openflights", "scimet", "fwew", "router", "power", "fwfb"),
)

Row = dict[str, str | float]


def find(options: argparse.Namespace, pattern: str) -> Path:
    found = next(options.data.rglob(pattern), None)
    if found is None:
        raise SystemExit(f"{pattern} is not under {options.data}")
    return found


def by_index(result: hpclp.Result, metric: str) -> Row:
    return dict(zip(result["index"], result[metric], strict=True))


def published(options: argparse.Namespace, name: str, index: str, metric: str) -> Row:
    """The mean over the splits of a benchmark."""
    splits = []
    for train in sorted(find(options, name).glob("*-train.txt.gz")):
        given = {part: train.with_name(train.name.replace("train", part)) for part in ("probe", "negatives")}
        splits.append(by_index(hpclp.evaluate(train, index=index, **given), metric))
    return {"graph": name, **{key: np.mean([split[key] for split in splits]) for key in splits[0]}}


def held_out(options: argparse.Namespace, name: str, index: str, **how) -> hpclp.Result:
    return hpclp.evaluate(find(options, f"{name}.txt.gz"), index=index, holdout=0.1, **how)


def seal(options: argparse.Namespace) -> Iterator[Row]:
    """AUC on the SEAL splits"""
    return (published(options, f"seal-{name}", "stack,ra", "auc") for name in SEAL)


def heart(options: argparse.Namespace) -> Iterator[Row]:
    """MRR on the HeaRT splits"""
    return (published(options, f"heart-{name}", "stack,cn,aa,ra", "mrr") for name in ("citeseer", "pubmed"))


def large(options: argparse.Namespace) -> Iterator[Row]:
    """One holdout of larger networks"""
    for name in ("ca-astroph", "soc-epinions1", "com-dblp"):
        for row in held_out(options, name, "stack,ra").rows():
            yield {column: row[column] for column in ("graph", "index", "auc", "precision", "coverage")}


def top(options: argparse.Namespace) -> Iterator[Row]:
    """Precision at 100 on paper 2's networks"""
    for name in PAPER_2:
        result = held_out(options, name, options.index, repeats=options.repeats, auc=1000)
        yield {"graph": name, **by_index(result, "precision")}


def degree(options: argparse.Namespace) -> Iterator[Row]:
    """AUC with --negatives degree"""
    for name in PAPER_2:
        result = held_out(options, name, "stack,ra", negatives="degree")
        yield {"graph": name, **by_index(result, "auc")}


def time(options: argparse.Namespace) -> Iterator[Row]:
    """The last tenth of the edges"""
    for row in held_out(options, "temporal-collegemsg", "stack,ra,pa", time=3).rows():
        yield {column: row[column] for column in ("graph", "index", "auc", "precision")}


def main() -> None:
    studies = {study.__name__: study for study in (seal, heart, large, top, degree, time)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--repeats", type=int, default=3, help="holdouts per network in `top`")
    parser.add_argument("--index", default="stack,local,ecn,car,ncc,lp,l3,pa", help="the indices that `top` compares")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(studies):
        parser.error(f"there is no study {', '.join(sorted(unknown))}. Choose from {', '.join(studies)}")
    for study in map(studies.__getitem__, options.studies):
        rows = list(study(options))
        if study in (top, degree):
            names = [name for name in rows[0] if name != "graph"]
            rows.append({"graph": "mean", **{name: np.mean([row[name] for row in rows]) for name in names}})
        print(f"{study.__doc__}\n\n{tabulate(rows, 'keys', 'github', floatfmt='.4f')}\n", flush=True)


if __name__ == "__main__":
    main()
