"""The options of the learned index, which several commands share."""

from typing import Annotated, Any, TypedDict

from hpclp.options.declaration import Option, Role


class AttributeKeywords(TypedDict, total=False):
    attributes: Annotated[
        Any,
        Option(
            "FILE",
            "For stack: a table with a row of numbers and categories for each vertex, or `vertex term` rows.",
            role=Role.INPUT,
        ),
    ]


class ModelKeywords(AttributeKeywords, total=False):
    model: Annotated[
        Any, Option("MODEL.h5", "Use this stack, which `fit` made, instead of learning one.", role=Role.INPUT)
    ]
