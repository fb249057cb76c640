"""Reads a Parquet file in slices, and only the columns that are needed."""

from pathlib import Path

import polars as pl

from hpclp.base.errors import InputError
from hpclp.inputs.listing import BadRowError, Listing, Request
from hpclp.inputs.names.columns import integers_if_plain
from hpclp.inputs.names.values import names_of
from hpclp.inputs.room import Room
from hpclp.inputs.tables.selection import Selection, require_width
from hpclp.mpi.communicator import Ranks


def read_parquet(path: Path, ranks: Ranks, request: Request) -> Listing:
    with ranks.agreed():
        try:
            scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
            titles, total = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
            require_width(len(titles), request)
            selection, share = Selection.of(titles, len(titles), request), ranks.share(total)
            Room(ranks, request.limit, total // ranks.size).check(1 / ranks.size)
            table = scan.select(pl.nth(selection.positions))[share].collect()
            names = [integers_if_plain(names_of(table[titles[at]])) for at in selection.names]
            return selection.listing(names, lambda at: table[titles[at]])
        except BadRowError as error:
            raise BadRowError(share.start + error.row, error.fault) from error
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"it cannot be read as Parquet ({str(error).splitlines()[0]})") from error
