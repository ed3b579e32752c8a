import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import itsframe
import toys
from helpers import QUICK, TINY


class Listener:
    def __init__(self, fails=False):
        self.events, self.fails = [], fails

    @itsframe.hookimpl
    def itsframe_event(self, event):
        self.events.append(event)
        if self.fails:
            raise OSError("no route")


def test_a_listener_hears_the_whole_run_even_if_another_fails(capsys):
    first, broken, last = (itsframe.register(Listener(fails)) for fails in (False, True, False))
    run = itsframe.run(dataset=TINY, epochs=2, out="here", progress=False)
    assert first.events == last.events
    assert [event.stage for event in first.events] == ["start", "epoch", "epoch", "end"]
    assert [event.values for event in first.events[1:]] == [*run.history, run.result]
    assert (first.events[0].folder.name, first.events[0].config["epochs"]) == ("here", 2)
    assert len(broken.events) == 1
    assert "switched off: OSError: no route" in capsys.readouterr().err


def test_a_listener_hears_of_a_failure():
    listener = itsframe.register(Listener())
    with pytest.raises(itsframe.TrainingError):
        itsframe.run(dataset=TINY, imputer=toys.Poisoned, progress=False)
    assert [event.stage for event in listener.events] == ["start", "epoch", "abort"]


def test_tensorboard_reads_back_the_history():
    run = itsframe.run(dataset=TINY, epochs=3, logger="tensorboard", out="here", progress=False)
    board = EventAccumulator("here/tensorboard").Reload()
    logged = {point.step: point.value for point in board.Scalars("loss/policy")}
    assert logged == pytest.approx({row["epoch"]: row["loss_policy"] for row in run.history})
    (point,) = board.Scalars("test/log_loss")
    assert point.value == pytest.approx(run.result["metrics"]["test"]["log_loss"])
    assert "logger" not in itsframe.load("here").config.choices


def test_tensorboard_takes_a_folder(cli):
    cli(f"{QUICK} --logger tensorboard --logger.folder boards")
    assert EventAccumulator("boards").Reload().Scalars("validation/accuracy")
