"""A judge whose verdicts follow from the words of what it is shown, for pibench's prompts and for ragas's."""

import json
import re
import zlib


def sentences(text):
    return [one.strip() for one in re.findall(r"[^.。]+[.。]?", text) if one.strip()]


def supported(statement, evidence):
    return statement.strip(".。").lower() in evidence.lower()


def useful(answer, context):
    return any(supported(one, context) for one in sentences(answer))


def guess(answer):
    return {"question": f"What about {sentences(answer)[0]}?", "noncommittal": "not know" in answer}


def vector(text):
    values = [0.0] * 16
    for word in re.findall(r"\w+", text.lower()):
        values[zlib.crc32(word.encode()) % 16] += 1 if len(word) % 3 else -1
    return values


def reply_to(given):
    """To the JSON in one of pibench's prompts."""
    if "text" in given:
        return {"statements": sentences(given["text"])}
    if "statements" in given:
        verdicts = given["statements"].items()
        return {
            "verdicts": [
                {"id": int(n), "reason": "r", "supported": supported(one, given["evidence"])}
                for n, one in verdicts
            ]
        }
    if "context" in given:
        return {"reason": "r", "useful": useful(given["answer"], given["context"])}
    if "evidence" in given:
        found = sentences(given["answer"])
        return {
            "statements": [
                {"statement": one, "reason": "r", "supported": supported(one, given["evidence"])}
                for one in found
            ]
        }
    return {"questions": [guess(given["answer"])] * 3}


def reply_to_ragas(prompt):
    """Its prompts end with the input, after their examples."""
    given, _ = json.JSONDecoder().raw_decode(prompt[prompt.index("{", prompt.rindex("input:")) :])
    if "statements" in given:
        verdicts = ((one, int(supported(one, given["context"]))) for one in given["statements"])
        return {
            "statements": [{"statement": one, "reason": "r", "verdict": verdict} for one, verdict in verdicts]
        }
    if "atomicity" in given:
        return {"claims": sentences(given["response"])}
    if "response" in given:
        return {
            name: value if name == "question" else int(value)
            for name, value in guess(given["response"]).items()
        }
    if "context" not in given:
        return {"statements": sentences(given["answer"])}
    if "classifications" not in prompt:
        return {"reason": "r", "verdict": int(useful(given["answer"], given["context"]))}
    found = sentences(given["answer"])
    return {
        "classifications": [
            {"statement": one, "reason": "r", "attributed": int(supported(one, given["context"]))}
            for one in found
        ]
    }
