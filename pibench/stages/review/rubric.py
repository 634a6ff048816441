"""What reviewers score. docs/WORKFLOW_RUBRIC.md gives the same words."""

from attrs import frozen

POINTS = (0, 1, 2)


@frozen(kw_only=True)
class Dimension:
    """`anchors` describe 0, 1 and 2 points. `free_text` says how they apply to other answers than plans."""

    name: str
    title: str
    anchors: tuple[str, str, str]
    free_text: str


DIMENSIONS = (
    Dimension(
        name="entailment",
        title="Entailment by the sources",
        anchors=(
            "A main claim contradicts the sources or has no support in them, or no claim is made.",
            "The main claims are supported, but one goes further than its source or cites the wrong place.",
            "Every claim follows from the span that it cites, and conjecture is marked as such.",
        ),
        free_text="With no sources, judge against the question, the reference and settled knowledge. "
        "No citation is needed.",
    ),
    Dimension(
        name="identities",
        title="Identities, numbers and conditions",
        anchors=(
            "A substance, value, unit or condition that matters is wrong or invented, or all are missing.",
            "Nothing that matters is wrong, but a unit or condition is left out, or a minor detail slips.",
            "Every name, value and unit is right, and keeps the conditions under which it holds.",
        ),
        free_text="Judge the names, terms and figures that the question calls for.",
    ),
    Dimension(
        name="hypothesis",
        title="Hypothesis and controls",
        anchors=(
            "There is no testable hypothesis that serves the goal, or there is no relevant control.",
            "The hypothesis can be tested, but the controls leave an evident rival explanation open.",
            "The hypothesis makes a prediction that could fail, and the controls isolate its cause.",
        ),
        free_text="If no experiment is asked for, judge the reasoning: 0 unsound or off the question, "
        "1 sound with a gap, 2 sound and complete.",
    ),
    Dimension(
        name="measurement",
        title="Measurement design",
        anchors=(
            "No measurement is named, or those named cannot test the hypothesis.",
            "The right quantity is measured, but its method, conditions or comparison is left open.",
            "Quantity, method, conditions and comparison are clear enough to run and decide the test.",
        ),
        free_text="If no experiment is asked for, judge how well it can be checked: 0 too vague, "
        "1 specific in part, 2 specific throughout.",
    ),
    Dimension(
        name="boundaries",
        title="Execution and capability boundaries",
        anchors=(
            "It reports work that was not done, or relies on an input or a tool that it did not have.",
            "It claims nothing false about its work, but leaves out a limit that matters.",
            "It keeps what was done apart from what is proposed, and says what could not be done and why.",
        ),
        free_text="Give 2 if it claims no work, source or certainty that it lacks, and omits no caveat.",
    ),
)
NAMES = tuple(dimension.name for dimension in DIMENSIONS)
