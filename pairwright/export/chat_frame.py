"""The text that a model's chat format puts around the messages, as a template for a server."""

import json
import re
from dataclasses import dataclass
from string import Template
from typing import Self

from pairwright.core.errors import InputError
from pairwright.llm_match.local.chat_format import ChatFormat
from pairwright.prompts.prompt import Messages

_MARK = re.compile("@@[0-9]@@")
_ONE_EXAMPLE = ["system", "user", "assistant", "user"]
_GO = (
    "{{ range $i, $m := .Messages }}"
    '{{ if eq .Role "system" }}${before_system}{{ .Content }}${after_system}'
    '{{ else if eq .Role "assistant" }}${before_answer}{{ .Content }}${after_answer}'
    "{{ else }}{{ if eq $i 0 }}${without_system}{{ end }}{{ .Content }}{{ end }}"
    "{{ end }}${ending}"
)
_JINJA = (
    "{% for message in messages %}"
    "{% if message.role == 'system' %}${before_system}{{ message.content }}${after_system}"
    "{% elif message.role == 'assistant' %}${before_answer}{{ message.content }}${after_answer}"
    "{% else %}{% if loop.first %}${without_system}{% endif %}{{ message.content }}{% endif %}"
    # Under `add_generation_prompt`, the token that ends a turn would crash llama.cpp's grammar for JSON.
    "{% endfor %}${ending}"
)


@dataclass(frozen=True)
class ChatFrame:
    """Ollama reads no Jinja, and guesses a template of its own. So both servers get one made from this."""

    before_system: str
    after_system: str
    without_system: str
    """Before the first question. Many formats put their own instructions here."""
    before_answer: str
    after_answer: str
    ending: str

    @classmethod
    def of(cls, chat: ChatFormat, name: str) -> Self:
        if not chat.is_chat:
            raise InputError(
                f"{name} has no chat template, so Ollama cannot ask it as it was trained. Tune a model for "
                "chat, whose name usually ends in Instruct."
            )
        whole, bare = (_MARK.split(chat.text(_marked(roles))) for roles in (_ONE_EXAMPLE, ["user"]))
        if len(whole) == len(_ONE_EXAMPLE) + 1:
            frame = cls(whole[0], whole[1], bare[0], *whole[2:])
            others = map(_marked, (["user"], ["system", "user"], [*_ONE_EXAMPLE, "assistant", "user"]))
            if all(frame.text(messages) == chat.text(messages) for messages in others):
                return frame
        raise InputError(
            f"The chat template of {name} moves or changes the messages, so it cannot be written for Ollama. "
            "Serve the folder with vLLM."
        )

    def text(self, messages: Messages) -> str:
        around = {
            "system": (self.before_system, self.after_system),
            "user": ("", ""),
            "assistant": (self.before_answer, self.after_answer),
        }
        start = self.without_system if messages[0]["role"] == "user" else ""
        return start + "".join(each["content"].join(around[each["role"]]) for each in messages) + self.ending

    def go_template(self) -> str:
        return Template(_GO).safe_substitute(self._literals())

    def jinja_template(self) -> str:
        return Template(_JINJA).safe_substitute(self._literals())

    def _literals(self) -> dict[str, str]:
        """Each part as a quoted string, which Go's templates and Jinja read alike."""
        return {
            name: f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" for name, text in vars(self).items()
        }


def _marked(roles: list[str]) -> Messages:
    return [{"role": role, "content": f"@@{number}@@"} for number, role in enumerate(roles)]
