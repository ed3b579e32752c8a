import tomllib

import pytest

import toys
from itsframe import Options, UsageError
from itsframe.config import resolve
from itsframe.registry import installed


def test_later_layers_override_single_options():
    file = {"batch-size": 8, "seed": 1, "receptor": {"width": 0.3, "learn-alpha": True}}
    config = resolve(file, {"seed": 2, "receptor": {"plugin": "sqexp_interp", "width": 0.4}})
    options = config.choices["receptor"].options
    assert (config.settings.batch_size, config.settings.seed) == (8, 2)
    assert (options.width, options.learn_alpha) == (0.4, True)


def test_toml_holds_the_whole_config():
    config = resolve({"dataset": {"plugin": "ucr", "name": "PLAID"}, "policy": {"spread": 0.1}})
    written = tomllib.loads(config.to_toml())
    assert written.pop("format_version") == 1
    assert written["model"] == {"plugin": "cat", "moments": 3}
    assert resolve(written) == config


def test_choosing_another_plugin_drops_the_old_ones_options():
    saved = resolve().to_dict()
    assert resolve(saved, {"policy": "random", "dataset": "uwave"}) == resolve(
        {"policy": "random", "dataset": "uwave"}
    )


def test_choosing_another_model_swaps_only_the_slots_in_which_it_differs():
    saved = resolve({"receptor": {"width": 0.3}, "discriminator": "mlp"}).to_dict()
    choices = resolve(saved, {"model": "cat_no_moment"}).choices
    assert choices["policy"].record.name == "random"
    assert choices["discriminator"].record.name == "mlp"
    assert choices["receptor"].options.width == 0.3


def test_a_slot_that_the_model_lacks_is_refused(register):
    register(toys.record("model", toys.Prior, recipe={"imputer": "linear", "epochs": 7}))
    assert resolve({"model": "toy"}).settings.epochs == 7
    with pytest.raises(UsageError, match=r"'toy' has no policy\. Its slots are: imputer"):
        resolve({"model": "toy", "policy": "random"})


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"epoch": 3}, "no option 'epoch'. Did you mean 'epochs'"),
        ({"recepter": "x"}, "Did you mean 'receptor'"),
        ({"receptor": {"widht": 1}}, "'sqexp_interp' has no option 'widht'. Did you mean 'width'"),
        ({"receptor": {"name": "sqexp_interp"}}, "names its plugin with 'plugin'"),
        ({"receptor": {"width": float("nan")}}, "--receptor.width cannot be nan"),
        ({"receptor": 3}, "must be a name or a table"),
        ({"policy": {"plugin": 3}}, "must be a name or a table"),
        ({"model": ""}, "no model named ''"),
        ({"model": "CAT"}, "Did you mean 'cat'"),
        ({"policy": "zzz"}, "Choose from: actor_critic, grid"),
        ({"dataset": "ucr"}, "needs --dataset.name"),
        ({"dataset": {"plugin": "ucr", "name": "../x"}}, "--dataset.name cannot be"),
        ({"dataset": {"plugin": "physionet2012", "train": "a,b"}}, "cannot be in both"),
        ({"dataset": {"series": 10**6, "length": 10**6}}, "at most 100 million"),
    ],
)
def test_a_mistake_is_explained(layer, message):
    with pytest.raises(UsageError, match=message):
        resolve(layer)


def test_every_built_in_record_loads_and_describes_its_options():
    for entry in installed().entries:
        assert isinstance(entry.record.load(), type)
        assert all(field.description for field in entry.record.options.model_fields.values())


def test_an_option_set_to_none_survives_toml(register):
    class Capped(Options):
        cap: int | None = 5

    register(toys.record("receptor", toys.WindowMean, options=Capped))
    config = resolve({"receptor": {"plugin": "toy", "cap": None}})
    assert resolve({"receptor": tomllib.loads(config.to_toml())["receptor"]}) == config
