"""The real ragas package on one server. As a program: URL ROWS.jsonl CONCURRENCY METRIC..."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

os.environ["RAGAS_DO_NOT_TRACK"] = "true"

import openai
from ragas.embeddings import OpenAIEmbeddings
from ragas.llms import llm_factory
from ragas.metrics import collections


def scorer(url: str) -> Callable[[str, dict[str, Any]], Awaitable[float]]:
    client = openai.AsyncOpenAI(base_url=url, api_key="dummy")
    llm, embeddings = llm_factory("m", client=client), OpenAIEmbeddings(client, "n")
    blocking = OpenAIEmbeddings(openai.OpenAI(base_url=url, api_key="dummy"), "n")
    metrics = {
        "faithfulness": (collections.Faithfulness(llm), "user_input response retrieved_contexts"),
        "answer_relevancy": (collections.AnswerRelevancy(llm, embeddings), "user_input response"),
        "context_precision": (
            collections.ContextPrecision(llm=llm),
            "user_input reference retrieved_contexts",
        ),
        "context_recall": (collections.ContextRecall(llm), "user_input reference retrieved_contexts"),
        "factual_correctness": (collections.FactualCorrectness(llm), "response reference"),
        "semantic_similarity": (collections.SemanticSimilarity(blocking), "response reference"),
    }
    columns = {
        "user_input": "question",
        "response": "answer",
        "reference": "ground_truth",
        "retrieved_contexts": "contexts",
    }

    async def score(name: str, row: dict[str, Any]) -> float:
        metric, arguments = metrics[name]
        return float((await metric.ascore(**{one: row[columns[one]] for one in arguments.split()})).value)

    return score


async def main(url: str, rows: str, concurrency: str, *metrics: str) -> None:
    """A metric's calls follow each other, so this many requests are in flight."""
    score, places = scorer(url), asyncio.Semaphore(int(concurrency))

    async def cell(name: str, row: dict[str, Any]) -> float:
        async with places:
            return await score(name, row)

    await asyncio.gather(
        *(cell(name, json.loads(line)) for line in Path(rows).read_bytes().splitlines() for name in metrics)
    )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
