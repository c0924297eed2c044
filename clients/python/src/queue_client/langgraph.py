"""Makes an agent on LangGraph steerable.

agent = create_agent(model, tools, middleware=[Steering()], checkpointer=...)
answer = await run(turn, agent)
"""

from collections.abc import Iterator, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, hook_config
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from ._turn import Turn, current_turn


class Steering(AgentMiddleware[Any, Any]):
    """Takes steers before each model call and at the end, and reports model and tool calls.

    Give it only to the agent that talks to the user, since a subagent would take the steers for itself.
    """

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        steer = await current_turn().seam()
        return {"messages": [HumanMessage(steer.prompt)]} if steer else None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        steer = await current_turn().seam(last=True)
        return {"messages": [HumanMessage(steer.prompt)], "jump_to": "model"} if steer else None

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        async with current_turn().model():
            return await handler(request.override(messages=list(_with_results(request.messages))))

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        async with current_turn().tool():
            return await handler(request)


def _with_results(messages: Sequence[AnyMessage]) -> Iterator[AnyMessage]:
    """An abort leaves a tool call with no result in the checkpoint, for which a model's API refuses the request."""
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    for message in messages:
        yield message
        for call in message.tool_calls if isinstance(message, AIMessage) else []:
            if call["id"] not in answered:
                yield ToolMessage("It was interrupted, and may be partly done.", tool_call_id=call["id"])


async def run(turn: Turn, agent: CompiledStateGraph[Any, Any, Any, Any], config: RunnableConfig | None = None) -> str:
    """Answers a turn with an agent that has `Steering`, and streams the text.

    Each session is a thread of the agent's checkpointer. Its id is kept in the turn's memo, so a reset begins another.
    """
    if turn.memo is None:
        await turn.set_memo(turn.details["turn"])
    config = config or {}
    config = {**config, "configurable": {"thread_id": turn.memo, **config.get("configurable", {})}}
    state: Any = None
    part: Any
    async for mode, part in agent.astream(
        {"messages": [HumanMessage(turn.prompt)]}, config, stream_mode=["messages", "values"]
    ):
        if mode == "values":
            state = part
        elif isinstance(part[0], AIMessage) and part[1]["langgraph_node"] == "model":
            turn.stream(part[0].text)
    return str(state["messages"][-1].text)
