"""The trials that an order asks of a data set, and the variants that the set lacks."""

from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from string import ascii_uppercase

from pibench import disk
from pibench.errors import BadInput
from pibench.stages.diagrams.files import QUESTIONS, File, Folder
from pibench.stages.diagrams.order import Order
from pibench.stages.diagrams.questions import Question, read_questions
from pibench.tasks.diagram import DiagramItem, Missing, Tool, order_of

_IMAGE_SUFFIXES = ("png", "jpg", "jpeg")


class Selection:
    """`store` prepares an image and returns its name. All faulty files are named at once."""

    def __init__(self, order: Order, folders: Mapping[str, Folder], store: Callable[[File], str]) -> None:
        self._order, self._store = order, store
        self.items: list[DiagramItem] = []
        self.missing: list[Missing] = []
        self.present: set[Missing] = set()
        if unmatched := [one for one in order.folders if not any(fnmatchcase(name, one) for name in folders)]:
            raise BadInput(f"--folders: no diagram matches {', '.join(unmatched)}. There are:", folders)
        problems: dict[str, None] = {}
        for name, folder in folders.items():
            if not order.folders or any(fnmatchcase(name, pattern) for pattern in order.folders):
                try:
                    self.items += self._of_diagram(name, folder)
                except BadInput as error:
                    problems |= dict.fromkeys(error.lines())
        if problems:
            raise BadInput("The data cannot be used:", problems)
        if not self.items:
            lacking = (f"{one.diagram}: no {one.what}" for one in self.missing)
            raise BadInput(
                "No question is left to ask. Check --folders, --only, --tool and the languages.", lacking
            )

    def _note(self, diagram: str, what: str, there: object) -> bool:
        variant = Missing(self._order.model_name, diagram, what)
        if there:
            self.present.add(variant)
        else:
            self.missing.append(variant)
        return bool(there)

    def _of_diagram(self, name: str, folder: Folder) -> Iterator[DiagramItem]:
        order = self._order
        questions = [
            one
            for one in read_questions(folder[QUESTIONS])
            if any(order.only in text for text in (one.id, *one.tags))
            and self._note(name, f"question {one.id} in {order.lang}", order.lang in one.versions)
        ]
        for tool in dict.fromkeys(order.tools) if questions else ():
            if shown := self._shown(name, folder, tool):
                for question in questions:
                    yield from (
                        self._item(name, question, tool, trial, *shown) for trial in sorted(set(order.trials))
                    )

    def _shown(self, name: str, folder: Folder, tool: Tool) -> tuple[str | None, str] | None:
        """The image and the summary that stand for the diagram, or None if that variant is missing."""
        language = self._order.image_lang or self._order.lang
        if tool == "none":
            return None, ""
        if tool == "text":
            summary = _text(folder[file]) if (file := f"summary_{language}.txt") in folder else ""
            return (None, summary) if self._note(name, file, summary) else None
        files = [
            folder[file] for suffix in _IMAGE_SUFFIXES if (file := f"{tool}_{language}.{suffix}") in folder
        ]
        if len(files) > 1:
            raise BadInput(f"Both {files[0].where} and {files[1].where} are there. Remove one.")
        return (self._store(files[0]), "") if self._note(name, f"{tool}_{language} image", files) else None

    def _item(
        self, name: str, question: Question, tool: Tool, trial: int, image: str | None, summary: str
    ) -> DiagramItem:
        lang, image_lang = self._order.lang, self._order.image_lang or self._order.lang
        version = question.versions[lang]
        order = order_of(name, question.id, trial, len(version.choices))
        return DiagramItem(
            id=f"{name}/{question.id}/{tool}/{lang}-{image_lang}/trial{trial}",
            diagram=name,
            question_id=question.id,
            tags=question.tags,
            tool=tool,
            lang=lang,
            image_lang=image_lang,
            trial=trial,
            prompt=version.question,
            choices=tuple(version.choices[place] for place in order),
            reference=ascii_uppercase[order.index(version.answer)],
            order=order,
            image=image,
            summary=summary,
            one_shot=self._order.settings.one_shot,
            **version.counts,
        )


def _text(file: File) -> str:
    return disk.text_of(file.read(), file.where).replace("\r\n", "\n").strip()
