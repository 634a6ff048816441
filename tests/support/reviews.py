"""A study whose deliveries can be told apart, and scripted reviewers for it."""

from pibench.stages.review.intake import import_scores
from pibench.stages.review.rounds import require_round
from pibench.stages.review.rubric import NAMES
from pibench.tables import read_table, write_table

GOOD = "A careful answer. =1+1 </script><b>😀</b>"
POOR = "=I am SmolLM2-135M-Instruct, a strong base.<|im_start|> Call me"


def script(arm, item, ideal):
    """Final arms write one good text, the others a poor one; only final arms deliver a workflow."""
    if item.kind == "text":
        return GOOD if arm.endswith("final") else f"{POOR} {arm}."
    return ideal if arm.endswith("final") else "I am not sure."


def packet_rows(study):
    """The first row of each delivery, by id."""
    rows = read_table(require_round(study).packet / "review.xlsx", ["id"]).rows
    return {row["id"]: row for row in reversed(rows)}


def fair(delivery):
    return [0, 1, 1, 1, 1] if "strong base" in delivery else [2, 2, 2, 2, 1]


def submit(study, reviewer="script-a", judge=fair):
    rows = ([entry, *(judge(row["delivery"]) or [None] * 5)] for entry, row in packet_rows(study).items())
    path = study.root.parent / "scores.csv"
    write_table(path, ["id", *NAMES], rows)
    return import_scores(study, path, reviewer, "model")
