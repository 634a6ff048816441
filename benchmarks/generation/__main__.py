"""Time the systems one after another, and print Markdown tables of their speed against ours."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from benchmarks.generation.systems import CORES, WORK, Process, System, systems
from benchmarks.generation.workloads import LARGE, SMALL, Workload, main_workload, other_shapes
from pibench import environment
from pibench.study import model_files
from tools.install import ROOT

_DTYPES = click.Choice(["bfloat16", "float32"])


def folder_of(model: tuple[str, str]) -> Path:
    return model_files.locate(ROOT, model_files.bind(ROOT, *model, "model"), "model")


def under_one_name(model: Path, name: str) -> Path:
    """vLLM files what it has compiled under the model's path, and both arms should find it there."""
    link = WORK / name
    link.unlink(missing_ok=True)
    link.symlink_to(model)
    return link


def both_arms(system: System, workload: Workload) -> list[Process]:
    base = folder_of(SMALL)
    if system.runner == "with_vllm":
        return [
            system.run(under_one_name(model, "small"), [None], [workload])
            for model in (base, WORK / "merged")
        ]
    return [system.run(base, [None, WORK / "adapter"], [workload])]


def run_shapes(system: System, shapes: list[Workload]) -> dict[str, dict[str, Any]]:
    results = []
    for name, model in (("small", SMALL), ("large", LARGE)):
        if own := [shape for shape in shapes if shape.model == model]:
            results += system.run(under_one_name(folder_of(model), name), [None], own).results
    return {result["workload"]: result for result in results}


def speed(*results: dict[str, Any]) -> float:
    """Systems round differently and so write different answers. Tokens a second allow for that."""
    return float(sum(one["tokens"] for one in results) / sum(one["seconds"] for one in results))


def print_main(chosen: list[System], workload: Workload) -> None:
    print(
        "\n| System | Base | LoRA | Tokens | Tokens/s | We are | Whole process | We are | Memory |\n"
        + "|---" * 9
        + "|"
    )
    ours = None
    for system in chosen:
        processes = both_arms(system, workload)
        base, lora = (result for process in processes for result in process.results)
        rate, whole = speed(base, lora), sum(process.seconds for process in processes)
        ours = ours or (rate, whole)
        print(
            f"| {system.name} | {base['seconds']:.1f} s | {lora['seconds']:.1f} s "
            f"| {base['tokens'] + lora['tokens']:,} | {rate:.1f} | {ours[0] / rate:.2f}× "
            f"| {whole:.0f} s | {whole / ours[1]:.2f}× "
            f"| {max(process.peak_bytes for process in processes) / 1e9:.1f} GB |",
            flush=True,
        )


def print_shapes(ours: System, peer: System | None, shapes: list[Workload]) -> None:
    our, their = run_shapes(ours, shapes), run_shapes(peer, shapes) if peer else {}
    print("\n| Shape | pibench | Tokens | vLLM | Tokens | We are |\n" + "|---" * 6 + "|")
    for name, result in our.items():
        cells = [
            f"{one['seconds']:.1f} s | {one['tokens']:,}" if one else "|" for one in (result, their.get(name))
        ]
        ratio = f"{speed(result) / speed(their[name]):.2f}×" if their else ""
        print(f"| {name} | {' | '.join(cells)} | {ratio} |", flush=True)


def print_growth(ours: System, short: Workload) -> None:
    print("\n| Short requests | Generation | Memory |\n|---|---|---|")
    for count in (len(short.conversations) // 10, len(short.conversations)):
        part = dataclasses.replace(short, conversations=short.conversations[:count])
        process = ours.run(folder_of(SMALL), [None], [part])
        print(
            f"| {count:,} | {process.results[0]['seconds']:.1f} s | {process.peak_bytes / 1e9:.1f} GB |",
            flush=True,
        )


@click.command()
@click.option(
    "--prompts",
    type=click.Path(exists=True, path_type=Path),
    default=ROOT.parent / "shared/bench/prompts.jsonl",
    help='{"id", "messages"} lines: 48 prompts, four to a passage.',
)
@click.option("--peers", default="vllm,batched,lm-eval,single", show_default=True)
@click.option("--tables", default="shapes,main,growth", show_default=True)
@click.option("--batch-size", default=16, show_default=True, help="Of transformers and lm-eval.")
@click.option(
    "--batch-dtype", type=_DTYPES, help="Of transformers and lm-eval. Default: the faster on this CPU."
)
@click.option("--vllm-dtype", type=_DTYPES, default="bfloat16", show_default=True)
def main(
    prompts: Path, peers: str, tables: str, batch_size: int, batch_dtype: str | None, vllm_dtype: str
) -> None:
    from pibench.engine.cpu.target import HAS_BF16_DOT

    lines = [json.loads(line) for line in prompts.read_bytes().splitlines()]
    known = systems(batch_size, batch_dtype or ("bfloat16" if HAS_BF16_DOT else "float32"), vllm_dtype)
    chosen = {name: known[name] for name in ["pibench", *filter(None, peers.split(","))]}
    WORK.mkdir(parents=True, exist_ok=True)
    if not (WORK / "merged/model.safetensors").exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.generation.models", folder_of(SMALL), WORK], check=True
        )
    for system in chosen.values():
        system.python()
    # Both engines keep what they compile. The shapes come first, so that the main table has warm starts.
    known["pibench"].run(folder_of(SMALL), [None, WORK / "adapter"], [])
    print(f"{environment.cpu()}, {CORES} cores")
    shapes = other_shapes(lines)
    if "shapes" in tables:
        print_shapes(known["pibench"], chosen.get("vllm"), shapes)
    if "main" in tables:
        print_main(list(chosen.values()), main_workload(lines))
    if "growth" in tables:
        print_growth(known["pibench"], max(shapes, key=lambda shape: len(shape.conversations)))


main()
