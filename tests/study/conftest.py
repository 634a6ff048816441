import pytest

from pibench.stages.bind import bind
from pibench.stages.lock import lock
from pibench.study import Study
from tests.support.studies import copy_shipped_study, edit_json


@pytest.fixture(scope="session")
def make_tiny_study(tiny_model):
    """The shipped study in small, on a tiny real model, with three arms of one family."""
    from tests.support.models import save_adapter

    def make(folder, items_per_task=2):
        copy_shipped_study(folder, items_per_task)

        def shrink(protocol):
            protocol.update(context_tokens=None, arms=protocol["arms"][:3])
            for seed, arm in enumerate(protocol["arms"]):
                arm.update(model=str(tiny_model), revision=None)
                if "adapter" in arm:
                    save_adapter(folder / arm["adapter"], tiny_model, seed)
            for task in protocol["tasks"].values():
                task["max_new_tokens"] = 12

        def keep_one_family(plan):
            plan["comparisons"] = [one for one in plan["comparisons"] if "360m" not in str(one)]

        edit_json(folder / "configs/protocol.json", shrink)
        edit_json(folder / "configs/analysis_plan.json", keep_one_family)
        study = Study(folder)
        bind(study)
        lock(study)
        return study

    return make
