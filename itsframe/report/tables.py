"""A leaderboard as text: for a terminal, Markdown, CSV and LaTeX."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from itsframe.csv_text import to_csv
from itsframe.report.ranking import Leaderboard, Row, Task
from itsframe.report.statistics import Estimate

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "[": "{[}"},
}
CSV_COLUMNS = (
    "task model rank metric mean margin reference difference difference_margin seeds "
    "train_seconds parameters mean_rank remark command"
).split()


class Grid(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    """A row's second cell is its name. The others are figures or remarks."""
    sources: Sequence[Row] = ()
    """What each row shows, if that is one model on one task."""


def grids(board: Leaderboard, *, summary: bool = False) -> Iterator[Grid]:
    if summary:
        yield summary_grid(board)
        return
    yield from (task_grid(task, board.split) for task in board.tasks)
    if ranks := board.ranks:
        caption = (
            f"Mean ranks over {ranks.tasks} tasks. Friedman's p = {ranks.p_value:.2g}; critical "
            f"difference {ranks.critical_difference:.2f}"
        )
        rows = [
            [str(n), name, f"{mean:.2f}"] for n, (name, mean) in enumerate(ranks.means.items(), 1)
        ]
        yield Grid(caption, ["", "model", "mean rank"], rows)


def task_grid(task: Task, split: str) -> Grid:
    columns = {
        "": [str(row.rank or "-") for row in task.rows],
        "model": [row.name for row in task.rows],
        task.metric: [_estimate(row.estimate, "") for row in task.rows],
        f"against {task.reference}": [_estimate(row.difference, "+") for row in task.rows],
        "training, s": ["" if row.seconds is None else f"{row.seconds:.1f}" for row in task.rows],
        "parameters": [f"{row.parameters:,}" if row.parameters else "" for row in task.rows],
        "remark": [row.remark for row in task.rows],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    seeds = ", ".join(map(str, task.seeds)) or "none"
    over = "seed" if len(task.seeds) == 1 else "mean and 95% interval over the seeds"
    caption = f"{task.name}: {split} {task.metric}, {over} {seeds}"
    rows = list(map(list, zip(*shown.values(), strict=True)))
    return Grid(caption, list(shown), rows, task.rows)


def summary_grid(board: Leaderboard) -> Grid:
    """Models by tasks. Those that are ranked on every task come first."""
    means: dict[str, float] = board.ranks.means if board.ranks else {}
    if len(board.tasks) == 1:
        means = {row.name: row.rank for row in board.tasks[0].rows if row.rank}
    cells = [{row.name: _brief(row) for row in task.rows} for task in board.tasks]
    names = dict.fromkeys([*means, *(name for each in cells for name in each)])
    rows = [
        [f"{means[name]:.1f}" if name in means else "-", name, *(c.get(name, "") for c in cells)]
        for name in names
    ]
    tasks = [t.name + (f", {t.metric}" if t.metric != "accuracy" else "") for t in board.tasks]
    return Grid(f"Mean {board.split} scores over the seeds", ["mean rank", "model", *tasks], rows)


def _brief(row: Row) -> str:
    if row.estimate is None:
        return row.remark
    return f"{row.estimate.mean:.3f}" + (f" ({row.remark})" if row.remark else "")


def terminal(board: Leaderboard, *, summary: bool = False) -> str:
    lines = []
    for caption, header, rows, _ in grids(board, summary=summary):
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        padded = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
        lines += [caption, *padded, ""]
    lines += [f"FAILED: {run.entry}. {run.failure}" for run in board.failures]
    return "\n".join(lines)


def markdown(board: Leaderboard, *, summary: bool = False) -> str:
    def text(cell: str) -> str:
        # An underscore within a word is safe as it is.
        return re.sub(
            r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(cell.split())
        )

    lines = []
    for caption, header, rows, sources in grids(board, summary=summary):
        table = [f"| {' | '.join(map(text, row))} |" for row in (header, *rows)]
        lines += [f"**{text(caption)}**", "", table[0], "|---" * len(header) + "|", *table[1:], ""]
        if commands := [row.command for row in sources if row.results]:
            lines += [*(f"    {line}" for command in commands for line in command.splitlines()), ""]
    lines += [f"- Failed: {text(f'{run.entry}. {run.failure}')}" for run in board.failures]
    return "\n".join(lines)


def latex(board: Leaderboard, *, summary: bool = False) -> str:
    def text(cell: str) -> str:
        return re.sub(r"^-(?=\d)", "$-$", "".join(LATEX.get(c, c) for c in " ".join(cell.split())))

    lines = [r"% Needs \usepackage{booktabs}."]
    for caption, header, rows, _ in grids(board, summary=summary):
        head, *body = (" & ".join(map(text, row)) + r" \\" for row in (header, *rows))
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{text(caption)}.}}"]
        lines += [
            rf"\begin{{tabular}}{{rl{'r' * (len(header) - 2)}}}",
            r"\toprule",
            head,
            r"\midrule",
        ]
        lines += [*body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def csv(board: Leaderboard) -> str:
    means = board.ranks.means if board.ranks else {}
    rows = (
        [
            *(task.name, row.name, row.rank, task.metric, *(row.estimate or (None, None))),
            *(task.reference, *(row.difference or (None, None))),
            " ".join(map(str, task.seeds if row.rank else row.scores)),
            *(row.seconds, row.parameters, means.get(row.name), row.remark, row.command),
        ]
        for task in board.tasks
        for row in task.rows
    )
    return to_csv(CSV_COLUMNS, rows).decode()


def _estimate(estimate: Estimate | None, sign: str) -> str:
    if estimate is None:
        return ""
    return f"{estimate.mean:{sign}.3f}" + (
        "" if estimate.margin is None else f" ± {estimate.margin:.3f}"
    )
