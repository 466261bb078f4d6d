"""How a causal language model reads plain text or a chat, wherever it runs."""

from collections.abc import Sequence
from dataclasses import replace

from rather.core.errors import RatherError
from rather.core.question import Question
from rather.models.generator import Generator, without_trailing_spaces
from rather.models.text import chat
from rather.models.text.encoding import (
    Encoded,
    Piece,
    as_written,
    encode,
    fit,
    from_the_start,
    joined,
    started,
)
from rather.models.text.spacing import gap_between


class Causal(Generator):
    reads = frozenset(("chat", "system", "chat_options", "bos", "exact", "truncate"))

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question, "prefix", "chat")
        if question.messages and question.messages[-1]["role"] == "assistant":
            raise RatherError(
                "The last message is the assistant's. Pass the start of a reply as the `prefix`."
            )
        contents = [as_written(question, n) for n in range(len(question.messages) or 1)]
        return self.read(question, contents, room)

    def read(self, question: Question, contents: Sequence[Sequence[Piece]], room: int) -> Encoded:
        tokenizer, settings = self.speller.tokenizer, question.settings
        written = as_written(question, len(question.segments) - 1) if question.prefixed else []
        template: list[Piece] = []
        warnings: list[str] = []
        if question.messages:
            template, warnings = chat.render(
                tokenizer, question.messages, contents, settings.chat_options, joined(written)
            )
        elif settings.exact:
            written = [*contents[0], *written]
        else:
            gap = gap_between(joined(contents[0]), joined(written))
            written = [*contents[0], Piece(gap.text), *written]
            if not gap.certain:
                warnings.append(
                    f"The prefix follows the text with {'a' if gap.text else 'no'} space. "
                    "With `exact=True`, the two are joined as you typed them."
                )
        written, carried = without_trailing_spaces(written, settings.exact)

        prompt = joined([*template, *written])
        encoded = encode(tokenizer, question, [[*template, *written]], specials=not template)
        if not template and encoded.tokens and encoded.tokens[-1][:2] == (tokenizer.end, None):
            warnings.append("The input ends with the end token, so the model starts afresh.")
        encoded = replace(
            encoded.warn(*warnings),
            prompt=prompt if template else None,
            tail=prompt,
            carried=carried,
            attached=bool(template and not joined(written)),
        )
        # The end of a prompt decides what comes next, so it is the start that goes.
        return fit(started(tokenizer, encoded), self.limit, room, from_the_start)
