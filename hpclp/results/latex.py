"""An evaluation as a LaTeX table for booktabs: the chosen metric, with a row per index and a column per graph."""

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.evaluation import comparison
from hpclp.results.record import Record

_DIGITS = 3
# With their deviations, this many columns fit the text width of LaTeX's article class.
_COLUMNS_THAT_FIT = 4
_SHRINK = r"""% With \usepackage{graphicx}, the table is scaled to the width of the text.
\providecommand{\resizebox}[3]{#3}%
\resizebox{\linewidth}{!}{%"""
_SYMBOLS = {"alpha": r"$\alpha$", "delta": r"$\delta$", "epsilon": r"$\varepsilon$", "damping": "$d$"}
_ESCAPES = str.maketrans(
    dict.fromkeys(map(chr, range(32)), " ")
    | {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def latex_table(result: Record) -> str:
    """A `tabular`, for the user to put into a `table` with a caption."""
    metric = result.parameters.get("metric") or comparison.DEFAULT_METRIC
    names, graphs, grid = comparison.row_grid(result.table, metric)
    if not grid.size:
        raise InputError(
            f"no row has a figure for {metric}, so there is no table. Choose another --metric, and --resume"
        )
    columns = [
        [graph.translate(_ESCAPES), *_cells(result, metric, rows)] for graph, rows in zip(graphs, grid.T, strict=True)
    ]
    if ranks := result.groups.get("mean_ranks"):
        rank_of = dict(zip(ranks["index"], ranks["mean_rank"], strict=True))
        best = ranks["mean_rank"].min()
        cells = (_bold(f"{rank_of[name]:.2f}", rank_of[name] == best) if name in rank_of else "--" for name in names)
        columns.append(["mean rank", *cells])

    title = comparison.metric_title(metric, result.parameters)
    title = title[0].upper() + title[1:]
    if any(r"\pm" in cell for column in columns for cell in column):
        title += r" (mean $\pm$ standard deviation)"
    rows = zip(["Index", *map(_name, names)], *columns, strict=True)
    heading, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        rf" & \multicolumn{{{len(graphs)}}}{{c}}{{{title}}} \\",
        rf"\cmidrule(lr){{2-{len(graphs) + 1}}}",
        heading,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}%",
    ]
    if len(columns) > _COLUMNS_THAT_FIT:
        lines = [_SHRINK, *lines, "}"]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *lines, ""])


def _cells(result: Record, metric: str, rows: Array) -> list[str]:
    """One graph's column. Figures that print alike are bold alike."""
    splits, means = result.groups["splits"], result[metric]
    best = f"{means[rows[rows >= 0]].max():.{_DIGITS}f}"
    cells = []
    for row in rows:
        mean, values = f"{means[row]:.{_DIGITS}f}", splits[metric][splits["row"] == row]
        spread = rf"{{\scriptsize$\,\pm\,${values.std(ddof=1):.{_DIGITS}f}}}" if len(values) > 1 else ""
        cells.append(_bold(mean, mean == best) + spread if row >= 0 else "--")
    return cells


def _bold(text: str, is_best: bool) -> str:
    return rf"\textbf{{{text}}}" if is_best else text


def _name(name: str) -> str:
    text = name.translate(_ESCAPES)
    for parameter, symbol in _SYMBOLS.items():
        text = text.replace(f" {parameter}=", f", {symbol} = ")
    return text
