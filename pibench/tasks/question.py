"""What the kinds of item that put a plain question have in common."""

from attrs import frozen

from pibench.records import Message
from pibench.tasks.single_turn import SingleTurnItem, group_keys


@frozen(kw_only=True)
class QuestionItem(SingleTurnItem):
    case_groups: tuple[str, ...] = ()
    system: str = ""
    prompt: str

    def cluster_keys(self) -> tuple[str, ...]:
        return group_keys(self.case_groups)

    def texts(self) -> tuple[str, ...]:
        return (self.question(),)

    def question(self) -> str:
        return self.prompt

    def messages(self) -> tuple[Message, ...]:
        asked = Message("user", self.question())
        return (Message("system", self.system), asked) if self.system else (asked,)
