import pytest

from scoring import extract_choice

CHOICES = ["Copper", "A steel alloy", "Glass", "Rubber"]

STATED = {
    "A": [
        "A",
        "A.",
        "The answer is A because it conducts.",
        "Answer: A Copper",
        "(A) Copper",
        "Answer: A\n\nB is wrong, and so is C.",
        "答案是A，B不对。",
    ],
    "B": [
        "b",
        "B. A steel alloy",
        "B) A steel alloy",
        "Answer: B, A steel alloy",
        "Answer: B, A is too soft.",
        "answer: b",
        "The correct option is (B).",
        "**Answer:**\n\n**B**",
        "I would choose option B.",
        "Option B is correct.",
        "The answer is not A. The answer is B.",
        "Answer: A. Actually, B.",
        "Answer: A. Wait, it's B.",
        "Answer: B. If A is correct, the bar would bend.",
        "Answer: B. The most tempting wrong answer is C.",
        "Answer: B. Answer C is wrong.",
        "Answer: B\nA. too soft\nC. too brittle",
        "B\nA. too soft\nC. too brittle",
        "A. too soft\nB. fits\nC. too brittle\n\nB",
        "Copper bends too easily.\n\nB",
        "so $\\boxed{\\text{B}}$",
        '{"reason": "the answer is A at first sight", "answer": "B"}',
        '```json\n{"Answer": "(B)"}\n```',
        'Here it is: {"answer": "B"}',
        '["B"]',
        "<think>The answer is A.</think>B<|im_end|>",
    ],
    "C": [
        "Ｃ",
        "Ⓒ",
        "答え：Ｃ",
        "Cです。",
        "正解は「C」です。",
        "答えは、Cです",
        "選択肢Cが正解です。",
        "Cを選びます。",
        "答えはAではありません。答えはCです。",
        "答えはAです。いや、Cです。",
        "正解はCです。不正解はAです。",
        "答案：C",
        "答案是 C。",
        "正确答案为选项C",
        "故选C。",
        "选C",
        "C是正确的。",
        "答案不是A，答案是C。",
    ],
    "D": [
        "정답은 D입니다.",
        "정답은 D 입니다.",
        "정답: Ｄ",
        "D입니다.",
        "D번",
        "답은 (D)번이에요",
        "D가 정답입니다.",
        "D를 선택합니다.",
        "정답은 A가 아닙니다. 정답은 D입니다.",
        "정답은 D입니다. 오답은 A입니다.",
    ],
}

UNSTATED = [
    "",
    "Glass",
    "I don't know.",
    "Answer: I cannot tell.",
    "The answer is a metal.",
    "The answer is A steel alloy",
    "A reliable reply needs more information.",
    "Answer: Cannot tell.",
    "Answer: E",
    "Answer: A\nFinal answer: E",
    "Answer: A\nFinal answer: unknown",
    "Answer: A. No, that's wrong.",
    "Answer: A. On reflection, A is wrong.",
    "Answer: AB",
    "Answer: A, B",
    "Answer: A or B",
    "Answer: A/B",
    "Answer: (A) and (C)",
    "Answer: A) Copper or C) Glass",
    "A or B",
    "A\nB",
    "Either A or B is correct.",
    "Neither A nor B is correct.",
    "Is the answer C?",
    "The answer is not C.",
    "The answer is C++.",
    "The answer is D-glucose.",
    "A. Copper\nB. A steel alloy\nC. Glass",
    "It melts at 1085 °C.",
    '{"answer": ["A", "B"]}',
    '{"answer": "A", "answer": "B"}',
    '{"answer": 1}',
    "<think>The answer is A",
    "答えはAかBです。",
    "答えはAではありません。",
    "AとBが正解です。",
    "정답은 A 또는 B입니다.",
    "정답은 A가 아닙니다.",
    "A가 정답이 아닙니다.",
    "答案是A或B。",
    "答案是A、B",
    "答案是A型血。",
    "答案不是A。",
]


@pytest.mark.parametrize(("output", "letter"), [(o, key) for key, some in STATED.items() for o in some])
def test_the_last_single_stated_option_is_read(output, letter):
    assert extract_choice(output, CHOICES) == letter


@pytest.mark.parametrize("output", UNSTATED)
def test_nothing_is_guessed(output):
    assert extract_choice(output, CHOICES) is None


def test_the_pronoun_is_not_the_ninth_option():
    ten = list("0123456789")
    assert extract_choice("Answer: I cannot tell", ten) is None
    assert extract_choice("Answer: I", ten) == "I"
