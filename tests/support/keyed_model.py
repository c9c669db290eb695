"""A small model for planner and operator tests. It replies by key, so tests do not depend on the order of queries."""

import json

from desktop_agent.core.messages import ModelCapabilities, Reply, Token, Usage


class KeyedModel:
    """`choices` are parts of the options that it picks where they are offered. `values` fill schemas, by key.

    A value can be a function of the prompt's text, or an `Unsure`. `texts` are its free-text replies, in order.
    """

    def __init__(self, *choices, values=None, texts=(), capable=False):
        self.choices = choices
        self.values = values or {}
        self.texts = list(texts)
        self.rivals = ["rename_files"] if "new file name is made of" in self.values else []
        self.rival_probability = 0.03
        self.capable = capable
        self.prompts = []

    async def prepare(self):
        return ModelCapabilities("keyed", self.capable, 32768)

    def widen(self):
        return None

    async def reply(self, prompt, on_chunk):
        self.prompts.append(prompt)
        if prompt.schema:
            return self._fill_schema(prompt)
        if prompt.max_tokens == 1:
            return Reply("", choices=dict.fromkeys(self.rivals, self.rival_probability) | {self.choices[0]: 1})
        if "```sql" in prompt.messages[-1].content:
            sql = self.values["sql"]
            return Reply(f"```sql\n{sql(prompt.messages[-1].content) if callable(sql) else sql}\n```")
        text = self.texts.pop(0)
        return Reply(text, usage=Usage(1, 1)) if isinstance(text, str) else Reply("", (text,))

    def _fill_schema(self, prompt):
        document = next(
            (
                message
                for message in prompt.messages[::-1]
                if '"""' in message.content and "Pine Garage" not in message.content
            ),
            None,
        )
        is_about_document = document in prompt.messages[-3:]
        text = (document if is_about_document else prompt.messages[-1]).content
        tokens = []
        for key, schema in prompt.schema["properties"].items():
            options = schema.get("enum", [""])
            chosen = next((option for choice in self.choices for option in options if choice in option), options[0])
            default = {"string": chosen, "array": [], "boolean": False}.get(schema["type"])
            value = self.values.get(key, default)
            value = value(text) if callable(value) else value
            tokens.append(Token(f"{', ' if tokens else '{'}{json.dumps(key, ensure_ascii=False)}: ", 1))
            if isinstance(value, Unsure):
                tokens.append(
                    Token(
                        json.dumps(value.value),
                        0.45,
                        {json.dumps(value.rival): 0.4} if prompt.needs_alternatives else {},
                    )
                )
            else:
                tokens.append(Token(json.dumps(value, ensure_ascii=False), 1))
        tokens.append(Token("}", 1))
        return Reply("".join(token.text for token in tokens), usage=Usage(1, 1), tokens=tuple(tokens))


class Unsure:
    def __init__(self, value, rival):
        self.value = value
        self.rival = rival


def read_line(index):
    """A value that copies one line of the document in the prompt."""
    return lambda prompt: prompt.split('"""')[1].strip().splitlines()[index]


def has_text(text):
    return lambda prompt: text in prompt.split('"""')[1]
