"""`stack`: small neural networks over the other indices, learned from splits inside the training graph."""

from hpclp.indices.stack import scorer  # noqa: F401
