"""What takes a table piece by piece."""

from abc import ABC, abstractmethod
from typing import Self

from hpclp.base.arrays import Columns
from hpclp.results.files import WholeFile
from hpclp.results.result import Result


class Writer(ABC):
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drops whatever `finish` has not made final."""

    @abstractmethod
    def append(self, rows: Columns) -> None:
        """Takes the next rows. It is called at least once."""

    @abstractmethod
    def finish(self, result: Result) -> None:
        """Takes the rest of the result, whose own table may be empty."""


class FileWriter(WholeFile, Writer):
    def append(self, rows: Columns) -> None:
        with self.reporting_failure():
            self.write_rows(rows)
            self.release()

    def finish(self, result: Result) -> None:
        with self.reporting_failure():
            self.write_rest(result)
        self.publish()

    @abstractmethod
    def write_rows(self, rows: Columns) -> None: ...

    def write_rest(self, result: Result) -> None:
        """Completes and closes the draft."""
