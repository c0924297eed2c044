"""Makes a pydantic-ai agent steerable.

result = await agent.run(turn.prompt, capabilities=[steering(turn)], event_stream_handler=stream_to(turn))
"""

from collections.abc import AsyncIterable
from typing import Any

from pydantic_ai import AgentStreamEvent, PartDeltaEvent, PartStartEvent, RunContext, TextPart, TextPartDelta
from pydantic_ai.agent import EventStreamHandler
from pydantic_ai.capabilities import AbstractCapability, Hooks
from pydantic_graph import End

from ._turn import Turn


def steering(turn: Turn) -> AbstractCapability[Any]:
    """A capability that takes steers before each model call and at the end, and reports model and tool calls."""
    hooks: Hooks[Any] = Hooks()

    async def take_steer(context: RunContext[Any], last: bool) -> None:
        if steer := await turn.seam(last=last):
            context.enqueue(steer.prompt)

    @hooks.on.before_model_request
    async def _(context: RunContext[Any], request: Any, /) -> Any:
        await take_steer(context, last=False)
        return request

    @hooks.on.after_node_run
    async def _(context: RunContext[Any], /, *, node: Any, result: Any) -> Any:
        if isinstance(result, End):
            await take_steer(context, last=True)
        return result

    @hooks.on.model_request
    async def _(context: RunContext[Any], /, *, request_context: Any, handler: Any) -> Any:
        async with turn.model():
            return await handler(request_context)

    @hooks.on.tool_execute
    async def _(context: RunContext[Any], /, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        async with turn.tool():
            return await handler(args)

    return hooks


def stream_to(turn: Turn) -> EventStreamHandler[Any]:
    """An `event_stream_handler` that streams the model's text."""

    async def handle(_: RunContext[Any], events: AsyncIterable[AgentStreamEvent]) -> None:
        async for event in events:
            if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                turn.stream(event.part.content)
            elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                turn.stream(event.delta.content_delta)

    return handle
