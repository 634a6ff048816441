"""The kinds of item. A new kind is one file and one line here."""

from pibench.tasks.citation import CitationItem
from pibench.tasks.evidence_card import EvidenceCardItem
from pibench.tasks.item import Item
from pibench.tasks.json_answer import JsonItem
from pibench.tasks.text import TextItem
from pibench.tasks.tool_calls import ToolCallsItem
from pibench.tasks.workflow import WorkflowItem

KINDS: dict[str, type[Item]] = {
    JsonItem.kind: JsonItem,
    TextItem.kind: TextItem,
    ToolCallsItem.kind: ToolCallsItem,
    EvidenceCardItem.kind: EvidenceCardItem,
    CitationItem.kind: CitationItem,
    WorkflowItem.kind: WorkflowItem,
}
