"""As much of three model APIs as it takes to call a tool and to read its result."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A call of one of postroom's tools."""

    tool: str
    arguments: Mapping[str, object]


class Dialect(ABC):
    """One API, as one host speaks it."""

    @abstractmethod
    def is_turn(self, path: str, request: Json) -> bool:
        """Whether this asks for the conversation's next step, and not for a title or the like."""

    @abstractmethod
    def result(self, request: Json, call_id: str) -> str | None:
        """What the host passes on as the result of a call, if the request holds it."""

    @abstractmethod
    def calling(self, call: Call, call_id: str) -> list[Json]:
        """The events of an answer that calls a tool."""

    @abstractmethod
    def saying(self, text: str) -> list[Json]:
        """The events of an answer that ends the turn."""


@dataclass(frozen=True)
class Messages(Dialect):
    """Anthropic's Messages API. The host puts `prefix` before the name of each tool."""

    prefix: str

    def is_turn(self, path: str, request: Json) -> bool:
        return path.endswith("/messages") and bool(request.get("tools"))

    def result(self, request: Json, call_id: str) -> str | None:
        contents = (message["content"] for message in request["messages"])
        blocks = (block for content in contents if isinstance(content, list) for block in content)
        results = (block["content"] for block in blocks if block.get("tool_use_id") == call_id)
        return next(map(_text, results), None)

    def calling(self, call: Call, call_id: str) -> list[Json]:
        block = {"type": "tool_use", "id": call_id, "name": self.prefix + call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        return self._message(call_id, block, delta, "tool_use")

    def saying(self, text: str) -> list[Json]:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        return self._message("end", block, delta, "end_turn")

    def _message(self, name: str, block: Json, delta: Json, stop_reason: str) -> list[Json]:
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"message_{name}", "type": "message", "role": "assistant"}
        return [
            {
                "type": "message_start",
                "message": message | {"model": "scripted", "content": [], "usage": usage},
            },
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses(Dialect):
    """OpenAI's Responses API. Codex's default model calls tools only from JavaScript."""

    def is_turn(self, path: str, request: Json) -> bool:
        return path.endswith("/responses") and not (request.get("text") or {}).get("format")

    def result(self, request: Json, call_id: str) -> str | None:
        items = (item for item in request["input"] if item.get("call_id") == call_id)
        return next((_text(item["output"]) for item in items if "output" in item), None)

    def calling(self, call: Call, call_id: str) -> list[Json]:
        script = (
            '// @exec: {"yield_time_ms": 600000}\n'
            f"const result = await tools.mcp__postroom__{call.tool}({json.dumps(call.arguments)});"
            "text(result.content[0].text)"
        )
        return self._response(
            {"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": script}
        )

    def saying(self, text: str) -> list[Json]:
        content = [{"type": "output_text", "text": text}]
        return self._response({"type": "message", "role": "assistant", "content": content})

    def _response(self, item: Json) -> list[Json]:
        return [
            {"type": "response.created", "response": {"id": "response"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "response"}},
        ]


class GenerateContent(Dialect):
    """Google's Gemini API."""

    def is_turn(self, path: str, request: Json) -> bool:
        return path.endswith(":streamGenerateContent")

    def result(self, request: Json, call_id: str) -> str | None:
        parts = (part for content in request["contents"] for part in content["parts"])
        results = (part["functionResponse"] for part in parts if "functionResponse" in part)
        responses = (result["response"] for result in results if result["id"].endswith(call_id))
        return next((one.get("output") or one["error"] for one in responses), None)

    def calling(self, call: Call, call_id: str) -> list[Json]:
        function = {"id": call_id, "name": f"mcp_postroom_{call.tool}", "args": call.arguments}
        return self._candidate({"functionCall": function})

    def saying(self, text: str) -> list[Json]:
        return self._candidate({"text": text})

    def _candidate(self, part: Json) -> list[Json]:
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if "text" in block)
