"""A leaderboard as one HTML page that loads nothing."""

from itsframe.drawing import data_address, page
from itsframe.report.figures import figures
from itsframe.report.ranking import Leaderboard
from itsframe.report.tables import grids


def html(board: Leaderboard) -> str:
    pictures = [
        (caption, data_address(figure, ".svg")) for caption, figure in figures(board).values()
    ]
    suites = {row.entry.suite for task in board.tasks for row in task.rows}
    return page(
        "report",
        title=", ".join(sorted(filter(None, suites))) or "Results",
        sections=[(grid, [row.command for row in grid.sources]) for grid in grids(board)],
        pictures=pictures,
        failures=board.failures,
        machines=board.machines,
    )
