"""Applies a chat template, and finds the assistant's turns in the result.

Templates do not say where a turn is, and the text of the first few messages need not be a prefix of
the whole: some move the system prompt, or drop the reasoning from earlier turns. So the whole
conversation is rendered again with a placeholder for one turn. What differs is that turn.
"""

import datetime
import itertools
import os
import re
from dataclasses import dataclass
from typing import Any

from dtc._errors import InputError
from dtc.tokenize._tokenizer import Tokenizer

type Message = dict[str, Any]

# Digits come through any filter unchanged.
PLACEHOLDER = "73049182655093721846"
QUESTION = "19405827364"


@dataclass
class Conversation:
    where: str
    messages: list[Message]
    tools: list[Any] | None = None

    def with_answer(self, index: int, content: str) -> "Conversation":
        messages = self.messages.copy()
        messages[index] = {"role": "assistant", "content": content}
        return Conversation(self.where, messages, self.tools)


def shared_start(first: str, second: str) -> int:
    if second.startswith(first):
        return len(first)
    return len(os.path.commonprefix([first, second]))


class Template:
    def __init__(self, tokenizer: Tokenizer, name: str) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"--tokenizer {name}: has no chat template. Take an instruction-tuned model, or "
                "put a chat_template.jinja into the model's folder"
            )
        self.tokenizer = tokenizer
        self.source = str(tokenizer.chat_template)
        self.started = datetime.datetime.now()

        where, question = f"--tokenizer {name}", {"role": "user", "content": QUESTION}
        asked = Conversation(where, [question])
        plain, prompt = self.render(asked), self.render(asked, add_generation_prompt=True)
        answered = Conversation(where, [question, {"role": "assistant", "content": PLACEHOLDER}])
        before, found, after = self.render(answered).partition(PLACEHOLDER)
        if not found:
            raise InputError(f"{where}: the chat template leaves out the assistant's messages")
        # Generation starts after the header, so what stands between it and the content is learnt.
        self.header = prompt[shared_start(plain, prompt) :]
        self.lead = before.removeprefix(prompt) if self.header and before.startswith(prompt) else ""
        # Some templates end the last turn in one way, and the others as they end the user's.
        self.endings = [
            self.find_ending(after) or [after.rstrip() or after],
            self.find_ending(plain.partition(QUESTION)[2]),
        ]

    def find_ending(self, after: str) -> list[str]:
        """The parts of `after` that end a turn: up to a special token, and an EOS next to that."""
        added = (token.content for token in self.tokenizer.added_tokens_decoder.values())
        present = [token for token in added if token.strip() and token in after]
        if not present:
            return []
        token = min(present, key=lambda token: (after.index(token), -len(token)))
        gap, _, rest = after.partition(token)
        eos = self.tokenizer.eos_token
        beside = eos and token != eos and re.match(rf"\s*{re.escape(eos)}", rest)
        return [gap + token, beside[0]] if beside else [gap + token]

    def render(self, conversation: Conversation, add_generation_prompt: bool = False) -> str:
        try:
            text = self.tokenizer.apply_chat_template(
                conversation.messages,
                tools=conversation.tools,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                # A template that shows the time must show the same one in each rendering.
                strftime_now=self.started.strftime,
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise InputError(f"{conversation.where}: the chat template fails: {error}") from None
        return str(text)

    def answers(self, conversation: Conversation, text: str) -> list[range]:
        """The characters of `text`, its rendering, that the assistant has to generate."""
        placeholder = PLACEHOLDER
        while placeholder in text:
            placeholder += PLACEHOLDER[::-1]
        spans = []
        for index, message in enumerate(conversation.messages):
            if message["role"] != "assistant" or message.get("weight") == 0:
                continue
            where = f"{conversation.where}: message {index + 1}"
            if "tool_calls" in message and text == self.render(
                conversation.with_answer(index, message["content"])
            ):
                raise InputError(f"{where}: has tool_calls, which the chat template leaves out")
            other = self.render(conversation.with_answer(index, placeholder))
            if placeholder not in other:
                continue
            before, _, after = other.partition(placeholder)
            span = self.find_turn(text, before, after)
            if span is None:
                raise InputError(
                    f"{where}: cannot be labelled, since the chat template lets it change the text "
                    "of other turns"
                )
            spans.append(span)
        return spans

    def find_turn(self, text: str, before: str, after: str) -> range | None:
        """The turn that stands in `text` where the placeholder stood between the other two."""
        start = shared_start(before, text)
        stop = len(text) - shared_start(after[::-1], text[start:][::-1])
        unmatched_before, unmatched_after = before[start:], after[: len(after) - len(text) + stop]
        mark = self.endings[0][0].strip()
        if mark and (mark in unmatched_before or mark in unmatched_after[1:]):
            return None
        if self.lead and before.endswith(self.header + self.lead):
            start = min(start, len(before) - len(self.lead))
        ending = max(
            len(parts)
            for ending in self.endings
            for parts in itertools.accumulate(ending, initial="")
            if text.startswith(parts, stop)
        )
        return range(start, stop + ending)
