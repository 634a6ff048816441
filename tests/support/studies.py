"""Small studies that run through the real stages, with a scripted model in place of an engine."""

import json
import shutil
from collections import deque
from pathlib import Path

from pibench import digests
from pibench.banks import read_banks
from pibench.engine.jobs import Tuning
from pibench.records import Record, Timing
from pibench.stages.bind import bind
from pibench.stages.infer import infer
from pibench.stages.lock import lock
from pibench.study import Study
from pibench.study.run import Load
from pibench.tasks.attempt import rehearse

ROOT = Path(__file__).resolve().parents[2]


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")


def edit_json(path, change):
    value = json.loads(path.read_text(encoding="utf-8"))
    change(value)
    write_json(path, value)


def copy_shipped_study(folder, items_per_task):
    """The shipped protocol and plan, with a few items of every bank, and no training set or lock."""
    protocol = json.loads((ROOT / "configs/protocol.json").read_text(encoding="utf-8"))
    protocol["training"] = []
    write_json(folder / "configs/protocol.json", protocol)
    shutil.copy(ROOT / "configs/analysis_plan.json", folder / "configs")
    (folder / "data/banks").mkdir(parents=True)
    for task in protocol["tasks"].values():
        by_kind = {}
        for line in (ROOT / task["bank"]).read_bytes().splitlines(keepends=True):
            by_kind.setdefault(json.loads(line)["kind"], []).append(line)
        share = -(-items_per_task // len(by_kind))
        (folder / task["bank"]).write_bytes(b"".join(b"".join(lines[:share]) for lines in by_kind.values()))


def scripted_study(folder, items_per_task=6):
    """The shipped study in small, bound to stand-in model files and locked."""
    copy_shipped_study(folder, items_per_task)

    def stand_in(protocol):
        for arm in protocol["arms"]:
            arm["model"], arm["revision"] = f"models/{arm['model'].split('/')[-1]}", None
            write_json(folder / arm["model"] / "config.json", {})
            (folder / arm["model"] / "model.safetensors").write_text(arm["model"])
            if arm.get("adapter"):
                write_json(folder / arm["adapter"] / "adapter_config.json", {})
                (folder / arm["adapter"] / "adapter_model.safetensors").write_text(arm["name"])

    edit_json(folder / "configs/protocol.json", stand_in)
    study = Study(folder)
    bind(study)
    lock(study)
    return study


def fine_tunes_do_better(arm, item, ideal):
    """Final arms give the ideal output on most items, and the others on a few."""
    luck = int(digests.of_value([arm, item.id])[:2], 16) / 256
    return ideal if luck < (0.8 if arm.endswith("final") else 0.3) else "I am not sure."


class ScriptedModel:
    """Pass as `infer`'s opener. `script(arm, item, ideal_output)` gives each reply's text."""

    def __init__(self, study, script=fine_tunes_do_better, seconds=0.01):
        self.script, self.seconds = script, seconds
        self.asked, self.loads = [], 0
        self._turns = {}
        for name, items in read_banks(study).items():
            for item in items:
                opening = rehearse(item, study.protocol.tasks[name], []).asks[0].messages
                self._turns[opening] = item

    def __call__(self, arms, device, tuning):
        self.loads += 1
        self._arms = {arm.setup.digest: arm.name for arm in arms}
        self._queue = deque()
        tuned = [arm.name for arm in arms if arm.adapter]
        self.load = Load(
            model=arms[0].source,
            seconds=0.5,
            end_tokens=(2,),
            overridden_defaults=(),
            adapter_tensors=dict.fromkeys(tuned, 2),
            adapter_changes_logits=dict.fromkeys(tuned, True),
        )
        return self

    def submit(self, request):
        self._queue.append(request)

    def records(self):
        while self._queue:
            yield self._answer(self._queue.popleft())

    def _answer(self, request):
        arm, messages = self._arms[request.setup.digest], request.messages
        length = next(n for n in range(len(messages), 0, -1) if messages[:n] in self._turns)
        item, turn = self._turns[messages[:length]], (len(messages) - length) // 2
        ideal = item.reference_outputs()
        text = self.script(arm, item, ideal[min(turn, len(ideal) - 1)])
        self.asked.append((arm, item.id))
        tokens = (*map(len, text.split()[: request.max_new_tokens - 1]), 2)
        return Record(
            request=request.digest,
            text=text,
            finish_reason="stop",
            token_ids=tokens,
            logprobs=(-0.25,) * len(tokens),
            prompt_tokens=sum(len(message.content.split()) for message in messages),
            prompt_sha256=digests.of_value([message.content for message in messages]),
            timing=Timing("shared", prefill=self.seconds / 2, decode=self.seconds / 2),
        )


def finished_study(folder, script=fine_tunes_do_better, items_per_task=6):
    study = scripted_study(folder, items_per_task)
    infer(study, Tuning(), ScriptedModel(study, script))
    return study
