"""The former names of hpclp.papers.tables."""

from hpclp.base.arrays import Columns
from hpclp.papers.tables import PARTS as PARTS
from hpclp.papers.tables import PaperTable, paper_tables
from hpclp.papers.tables import Part as Part
from hpclp.results.result import rows_of

Sheet = PaperTable


def sheets_of(table: Columns) -> list[PaperTable]:
    return paper_tables(rows_of(table))
