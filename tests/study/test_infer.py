import pytest

from pibench import storage
from pibench.engine.jobs import Tuning
from pibench.errors import Incomplete
from pibench.journal import Journal
from pibench.records import Message
from pibench.stages.bind import bind
from pibench.stages.infer import infer
from pibench.stages.report import results_of
from pibench.stages.score import score, write_verdicts
from tests.support.studies import ScriptedModel, finished_study, scripted_study


def digest(study):
    return results_of(study, score(study)).digest


def test_a_finished_run_loads_no_model(tmp_path):
    study = finished_study(tmp_path)
    model = ScriptedModel(study)
    tallies = infer(study, Tuning(), model)
    assert model.loads == 0
    assert all(tally.fresh == 0 < tally.reused for tally in tallies.values())


def test_replacing_an_adapters_weights_regenerates_that_arm_and_no_other(tmp_path, capsys):
    study = finished_study(tmp_path)
    (tmp_path / "data/adapters/135m-final/adapter_model.safetensors").write_text("retrained")
    assert bind(study) == ["135m-final"]
    with pytest.raises(Incomplete, match="135m-final: ran with another adapter"):
        write_verdicts(study)
    model = ScriptedModel(study)
    tallies = infer(study, Tuning(), model)
    assert {arm for arm, _ in model.asked} == {"135m-final"}
    assert tallies["135m-final"].reused == 0
    assert "135m-final: its last answers are not reused. Changed: adapter." in capsys.readouterr().err


def test_a_run_that_dies_amid_workflows_is_incomplete_and_resumes_to_the_same_records(tmp_path):
    def ideal(arm, item, output):
        return output

    whole, broken = finished_study(tmp_path / "whole", ideal), scripted_study(tmp_path / "broken")
    dying = ScriptedModel(broken)

    def die_in_a_third_turn(arm, item, output):
        if dying.asked.count((arm, item.id)) == 2:
            raise OSError("the machine is gone")
        return output

    dying.script = die_in_a_third_turn
    with pytest.raises(OSError, match="gone"):
        infer(broken, Tuning(), dying)
    assert broken.steps.read()
    with pytest.raises(Incomplete, match="no answer to 6 of the workflow items"):
        score(broken)

    resumed = ScriptedModel(broken, ideal)
    infer(broken, Tuning(), resumed)
    assert len(dying.asked) + len(resumed.asked) == len(whole.records.read())
    assert digest(broken) == digest(whole)
    assert sorted(map(str, broken.steps.read())) == sorted(map(str, whole.steps.read()))


def test_the_journal_drops_only_a_torn_last_line_and_keeps_any_text(tmp_path):
    entries = [Message("user", text) for text in ("a\u2028b\u2029c\u0085d\re", "\ud800", "合金")]
    journal = Journal(tmp_path / "log.jsonl", Message)
    journal.append(*entries[:2])
    with journal.path.open("ab") as file:
        file.write(storage.lines_bytes(entries[2:])[:-4])
    assert journal.read() == entries[:2]
    journal.append(entries[2])
    assert journal.read() == entries
    assert len(journal.path.read_text(encoding="utf-8").splitlines()) == 3
