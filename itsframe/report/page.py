"""A leaderboard as one HTML page that loads nothing."""

from itsframe.drawing import data_address, page
from itsframe.report.figures import figures
from itsframe.report.ranking import Leaderboard
from itsframe.report.tables import grids


def html(board: Leaderboard) -> str:
    commands = [[row.command for row in task.rows] for task in board.tasks]
    pictures = [
        (caption, data_address(figure, ".svg")) for caption, figure in figures(board).values()
    ]
    suites = {row.entry.suite for task in board.tasks for row in task.rows}
    return page(
        "report",
        title=", ".join(sorted(filter(None, suites))) or "Results",
        sections=list(zip(grids(board), [*commands, []], strict=False)),
        pictures=pictures,
        failures=board.failures,
        machines=board.machines,
    )
