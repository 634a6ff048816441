"""`python -m benchmarks.scale`: every command on a small, a usual and a tenfold input, as one table."""

import tempfile
from pathlib import Path

import click

from benchmarks.scale import jobs
from benchmarks.timing import Cost


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(jobs.JOBS)))
@click.option(
    "--pdf", "pdfs", multiple=True, type=click.Path(exists=True, path_type=Path), help="Repeatable."
)
def main(names: tuple[str, ...], pdfs: tuple[Path, ...]) -> None:
    """Run the named jobs, or all. The PDF job repeats the pages of --pdf, or else of the shipped example."""
    jobs.PDFS[:] = pdfs or jobs.PDFS
    print("| | Small | Usual | Ten times | Growth | Memory |\n|---|--:|--:|--:|--:|--:|")
    for job in (jobs.JOBS[name] for name in names or jobs.JOBS):
        costs: dict[str, list[Cost]] = {}
        for size in job.sizes:
            with tempfile.TemporaryDirectory() as folder:
                for label, cost in job.run(Path(folder), size):
                    costs.setdefault(label, []).append(cost)
        print(f"| **{job.unit}** | {' | '.join(f'**{size:,}**' for size in job.sizes)} | | |")
        for label, (small, usual, large) in costs.items():
            seconds = " | ".join(f"{one.seconds:.1f} s" for one in (small, usual, large))
            memory = f"{usual.gigabytes:.1f} to {large.gigabytes:.1f} GB" if large.gigabytes else ""
            print(f"| {label} | {seconds} | {large.seconds / usual.seconds:.1f}× | {memory} |", flush=True)


main()
