"""The features that a learned index relied on, and how far its probabilities came true."""

import numpy as np

from hpclp.base.arrays import Columns, ratio

_NAMED_FEATURES = 5


def mean_importances(importances: Columns) -> Columns:
    """Each feature once, the most important first, from the importances of one model or more."""
    names, position = np.unique(importances["feature"], return_inverse=True)
    sums = np.bincount(position, importances["importance"])
    order = np.argsort(-sums, kind="stable")
    return {"feature": names[order], "importance": ratio(sums, sums.sum())[order]}


def total_calibration(calibration: Columns) -> Columns:
    """Each range of scores once, with the counts of all the splits added up."""
    bounds, position = np.unique(calibration["from_score"], return_inverse=True)
    counts = {name: values for name, values in calibration.items() if name != "from_score"}
    totals = {name: np.bincount(position, values).astype(values.dtype) for name, values in counts.items()}
    return {"from_score": bounds, **totals}


def leading_features(importances: Columns) -> str:
    names, shares = (column[:_NAMED_FEATURES] for column in mean_importances(importances).values())
    return ", ".join(f"{name} ({share:.0%})" for name, share in zip(names, shares, strict=True) if share) or "none"
