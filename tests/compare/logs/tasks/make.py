"""Makes the logs beside this folder. Run it there, in an environment that has lm-eval and inspect-ai."""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes, match
from lm_eval.__main__ import cli_evaluate

SUMS = [json.loads(line) for line in Path("tasks/sums.jsonl").read_text().splitlines()]


def mock(name, right, fails=None):
    def reply(messages, *_):
        [number] = [at for at, row in enumerate(SUMS, 1) if row["question"] == messages[0].text]
        if number == fails:
            raise RuntimeError("rate limit")
        output = ModelOutput.from_content(name, SUMS[number - 1]["answer"] if number in right else "no idea")
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    return get_model(f"mockllm/{name}", custom_outputs=reply)


def run_inspect(model, log_format, scorer, items=8, **options):
    samples = [
        Sample(row["question"], target=row["answer"], metadata={"topic": row["topic"]}) for row in SUMS
    ]
    task = Task(dataset=samples[:items], scorer=scorer, name="sums")
    [log] = eval(task, model, log_dir="inspect", log_format=log_format, display="none", **options)
    Path(log.location).rename(f"inspect/{model.name}.{log_format}")


run_inspect(mock("base", {1, 2, 3}), "eval", match())
run_inspect(mock("tuned", {2, 3, 4, 5, 6, 7}), "eval", match())
run_inspect(mock("short", {2, 3}), "json", match(), items=3)
run_inspect(mock("flaky", {1, 2, 3, 4}, fails=4), "eval", match(), fail_on_error=False)
run_inspect(mock("twice", {1, 2}), "eval", [match(), includes()], items=3, epochs=2)

for seed, name in enumerate(("base", "tuned"), 1):
    sys.argv = [
        "lm-eval",
        *("--model", "dummy", "--model_args", f"pretrained=lab/{name}", "--seed", str(seed)),
        *("--tasks", "sums_choice,sums_text", "--include_path", "tasks"),
        *("--log_samples", "--output_path", "lm_eval"),
    ]
    cli_evaluate()
