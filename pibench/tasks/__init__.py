"""The kinds of item. A new kind is one file and one line here."""

from pibench.tasks.choice import ChoiceItem
from pibench.tasks.citation import CitationItem
from pibench.tasks.custom import CustomItem
from pibench.tasks.diagram import DiagramItem
from pibench.tasks.evidence_card import EvidenceCardItem
from pibench.tasks.item import Item
from pibench.tasks.json_answer import JsonItem
from pibench.tasks.numeric import NumericItem
from pibench.tasks.short_answer import ContainsItem, ExactItem
from pibench.tasks.text import TextItem
from pibench.tasks.tool_calls import ToolCallsItem
from pibench.tasks.workflow import WorkflowItem

KINDS: dict[str, type[Item]] = {
    ExactItem.kind: ExactItem,
    ContainsItem.kind: ContainsItem,
    NumericItem.kind: NumericItem,
    ChoiceItem.kind: ChoiceItem,
    DiagramItem.kind: DiagramItem,
    CustomItem.kind: CustomItem,
    JsonItem.kind: JsonItem,
    TextItem.kind: TextItem,
    ToolCallsItem.kind: ToolCallsItem,
    EvidenceCardItem.kind: EvidenceCardItem,
    CitationItem.kind: CitationItem,
    WorkflowItem.kind: WorkflowItem,
}
