"""Makes an agent on openai-agents steerable.

result = await run(turn, agent, history=earlier_items)
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from agents import Agent, RunConfig, RunHooks, RunInputQueue, Runner, RunResultStreaming, TResponseInputItem, UserError

from ._turn import Turn


class _Steering(RunHooks[Any]):
    """Steers go through the run's input queue. What `call_model_input_filter` adds is gone from the call after."""

    def __init__(self, turn: Turn, own: RunHooks[Any]) -> None:
        self.inputs = RunInputQueue()
        self.held: list[str] = []  # What the input queue had no room for.
        self._turn, self._own = turn, own
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Steering):
                setattr(self, name, getattr(own, name))

    async def on_llm_start(self, *arguments: Any, **named: Any) -> None:
        await self._turn.report("model")
        await self._own.on_llm_start(*arguments, **named)

    async def on_tool_start(self, *arguments: Any, **named: Any) -> None:
        await self._turn.report("tool")
        await self._own.on_tool_start(*arguments, **named)

    async def on_tool_end(self, *arguments: Any, **named: Any) -> None:
        await self._own.on_tool_end(*arguments, **named)
        if not self.held and (steer := await self._turn.seam()):
            try:
                self.inputs.add_input(steer.prompt)
            except UserError:
                self.held.append(steer.prompt)


async def run(
    turn: Turn,
    agent: Agent[Any],
    *,
    history: Sequence[TResponseInputItem] = (),
    hooks: RunHooks[Any] | None = None,
    run_config: RunConfig | None = None,
    **options: Any,
) -> RunResultStreaming:
    """Answers a turn with `Runner.run_streamed`, which gets the other arguments.

    It streams the text, reports model and tool calls, and takes steers after tools and at the end. Keep the
    conversation by passing a `session`, or the last result's `to_input_list()` as `history`.
    """
    steering = _Steering(turn, hooks or RunHooks())
    run_config = dataclasses.replace(run_config or RunConfig(), input_queue=steering.inputs)
    # These keep the conversation themselves, and would have it twice.
    is_kept = any(options.get(name) is not None for name in ("session", "conversation_id"))
    prompts = [turn.prompt]
    while True:
        items: list[TResponseInputItem] = [{"role": "user", "content": prompt} for prompt in prompts]
        result = Runner.run_streamed(agent, [*history, *items], hooks=steering, run_config=run_config, **options)
        try:
            async for event in result.stream_events():
                if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                    turn.stream(event.data.delta)
        finally:
            if not result.is_complete:
                result.cancel()
        prompts, steering.held = steering.inputs.take_pending_input() + steering.held, []
        if not prompts and (steer := await turn.seam(last=True)):
            prompts = [steer.prompt]
        if not prompts:
            return result
        agent, history = result.last_agent, [] if is_kept else result.to_input_list()
