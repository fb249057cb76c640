"""Tells from its first bytes what kind of file a path is."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hpclp.base.errors import InputError
from hpclp.inputs.files.opening import about, head_of, is_npz, opened, unpacked_name
from hpclp.inputs.listing import Request
from hpclp.inputs.text.dialect import Dialect, sniff
from hpclp.inputs.text.header import Verdict
from hpclp.inputs.text.sample import is_number

_BINARY = {b"PAR1": "parquet", b"\x89HDF": "hdf5", b"MATLAB ": "mat"}
_COMMENTS = rb"(?:\s*+[#%][^\r\n]*+)*+\s*+"
_DECLARED = {
    rb"%+\s*MatrixMarket": "mtx",
    _COMMENTS + rb"\*(vertices|network|partition)\b": "pajek",
    _COMMENTS + rb"((creator|version)\s[^\r\n]*+\s*+)*+graph\s*\[": "gml",
    rb"\s*<(?s:.*?)(?<=<)graphml[\s>]": "graphml",
    rb"\s*<(?s:.*?)(?<=<)gexf[\s>]": "gexf",
}
_BY_SUFFIX = {".graph": "metis", ".metis": "metis", ".mtx": "mtx", ".gml": "gml"}
_FOREIGN = {
    rb"\s*<(\?xml|!doctype|html)": "XML or HTML",
    rb'\s*(\[\s*[\[{]|\{\s*")': "JSON",
    rb"\s*(strict\s+)?(di)?graph\b[^\r\n]*\{\s": "Graphviz",
    rb"\s*(dl\s+n\s*=|nodedef>)": "UCINET or GDF",
    rb"%PDF": "PDF",
    rb"version https://git-lfs": "a Git LFS pointer",
}


class Survey(NamedTuple):
    """What one rank finds out about a file for all."""

    kind: str
    dialect: Dialect | None = None
    sliceable: bool = False


def leading_survey(paths: Sequence[Path], request: Request) -> tuple[Path, Survey]:
    """Of the first part that holds enough to judge the others by."""
    seen: list[tuple[Path, Survey, Dialect]] = []
    for path in paths:
        survey = survey_of(path, request)
        if not survey.dialect:
            return path, survey
        if survey.dialect.first_row:
            seen.append((path, survey, survey.dialect))
        if len(seen) > 1 and any(dialect.sampled_rows > 1 for *_, dialect in seen):
            break
    if not seen:
        return path, survey
    path, survey, dialect = max(seen, key=lambda part: min(part[2].sampled_rows, 2))
    is_repeated = len(seen) > 1 and all(other.first_row == dialect.first_row for *_, other in seen)
    if is_repeated and request.options.header is None and not any(map(is_number, dialect.first_row)):
        verdict = dialect.verdict if dialect.verdict.has_header else Verdict(1, True, is_sure=False)
        survey = survey_of(path, request, replace(dialect, verdict=verdict))
    return path, survey


def survey_of(path: Path, request: Request, like: Dialect | None = None) -> Survey:
    """`like` is the dialect of the leading part, if this is one of several."""
    if is_npz(path):
        return Survey("npz")
    with opened(path) as file:
        start, is_plain = file.content.read(8), file.content is file.raw
    for mark, kind in _BINARY.items():
        if start.startswith(mark) and (kind != "mat" or b".mat" in path.name.lower().encode()):
            if not is_plain and kind != "mat":
                raise InputError(f"{path} is read in slices, so it must be unpacked first")
            return Survey(kind)
    head = head_of(path, request.options.encoding)
    text = head.removeprefix(codecs.BOM_UTF8)
    if re.search(rb"[\0-\x08]", head):
        cure = request.cure("give --encoding utf-16", "save it as UTF-8")
        raise InputError(f"{path} is neither text nor a graph format that hpclp knows. If it is UTF-16 text, {cure}")
    declared = next((kind for mark, kind in _DECLARED.items() if re.match(mark, text, re.I)), None)
    if declared := declared or _BY_SUFFIX.get(unpacked_name(path).suffix.lower()):
        return Survey(declared)
    for mark, kind in _FOREIGN.items():
        if re.match(mark, text, re.I):
            raise InputError(f"{path} is {kind}, which hpclp does not read. Export an edge list or GraphML")
    with about(path):
        return Survey("text", sniff(head, request, like), is_plain and not request.options.encoding and b"\n" in head)
