"""The assistant's one entry point."""

from collections.abc import Sequence

from graphsvc.assistant.answer import Answer, Asker, Turn
from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.builtin import answer_builtin
from graphsvc.assistant.reading.question import read_question
from graphsvc.model.errors import InputError, LimitError
from graphsvc.service.config import Config
from graphsvc.service.views import Views

LONGEST_QUESTION = 2000
_LONGEST_EARLIER_ANSWER = 4000
_MOST_TURNS = 6


def ask(
    views: Views,
    question: str,
    settings: Config | None = None,
    history: Sequence[tuple[str, str]] = (),
    asker: Asker | None = None,
) -> Answer:
    """`history` holds the earlier questions and answers, oldest first. This call blocks."""
    question, config = checked(question), settings or Config()
    turns = [
        Turn(_sound(asked[:LONGEST_QUESTION]), _sound(answered[:_LONGEST_EARLIER_ANSWER]))
        for asked, answered in history[-_MOST_TURNS:]
    ]
    read = read_question(views, question, config.zone, turns)
    inquiry = Inquiry(views, read, config, asker or Asker())
    if config.assistant is None:
        return answer_builtin(inquiry)
    # The MCP library takes a second to import.
    from graphsvc.assistant.llm.with_model import answer_with_model

    return answer_with_model(inquiry, config.assistant, question, turns)


def checked(question: str) -> str:
    if not question.strip():
        raise InputError("the question is empty")
    if len(question) > LONGEST_QUESTION:
        raise LimitError(f"a question has {LONGEST_QUESTION} characters at most")
    return _sound(question)


def _sound(text: str) -> str:
    """Bytes that a shell could not decode arrive as lone surrogates, which nothing can send."""
    return text.encode(errors="replace").decode().strip()
