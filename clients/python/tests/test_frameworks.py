"""Each helper on its real package, judged by what the model is sent."""

import asyncio

import pytest


def on_pydantic_ai(work):
    from pydantic_ai import Agent

    from queue_client.pydantic_ai import steering, stream_to

    agent = Agent("openai-chat:mock", tools=[work])

    async def handle(turn):
        result = await agent.run(turn.prompt, capabilities=[steering(turn)], event_stream_handler=stream_to(turn))
        return result.output

    return handle


def on_openai_agents(work):
    from agents import Agent, OpenAIChatCompletionsModel, SQLiteSession, function_tool
    from openai import AsyncOpenAI

    from queue_client.openai_agents import run

    agent = Agent("mock", model=OpenAIChatCompletionsModel("mock", AsyncOpenAI()), tools=[function_tool(work)])
    session = SQLiteSession("s")

    async def handle(turn):
        return (await run(turn, agent, session=session if turn.session == "kept" else None)).final_output

    return handle


def on_langgraph(work):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    from queue_client.langgraph import Steering, run

    agent = create_agent(ChatOpenAI(model="mock"), [work], middleware=[Steering()], checkpointer=InMemorySaver())
    return lambda turn: run(turn, agent)


pytestmark = pytest.mark.parametrize("framework", [on_pydantic_ai, on_openai_agents, on_langgraph])


@pytest.mark.parametrize(("session", "padding"), [("s", 0), ("kept", 0), ("s", 70_000)])
async def test_steers_reach_each_later_model_call_once(queue, model, framework, session, padding):
    steers, states = [], []

    async def work() -> str:
        """Works."""
        states.append((await queue.call("runs.list"))["runs"][0]["state"])
        if not steers:
            steers.append(await queue.send(session, "between tools" + "." * padding))
        return "done"

    async def first_answer():
        steers.append(await queue.send(session, "at the end"))
        return "first. "

    model.script = [("work", {}), ("work", {}), first_answer, "last."]
    if padding and framework is on_openai_agents:
        # It is past what that package takes in mid-run, so it comes at the end.
        model.script.append("last.")
    queue.worker(framework(work))
    streamed = "".join([text async for text in queue.stream(session, "the request")])

    assert streamed.startswith("first. last.") and states == ["in a tool call"] * 2
    assert {(outcome.reply, outcome.via) for outcome in [await it.outcome() for it in steers]} == {("last.", "steered")}
    assert set(model.heard("the request")) == {1}
    assert model.heard("between tools")[-2:] == [1, 1] and model.heard("at the end")[-2:] == [0, 1]
    assert padding or model.heard("between tools") == [0, 1, 1, 1]


@pytest.mark.parametrize("during", ["model", "tool"])
async def test_an_abort_ends_the_call_and_leaves_a_conversation_that_can_go_on(queue, model, framework, during):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def work() -> str:
        """Hangs."""
        started.set()
        try:
            return await asyncio.Future()
        finally:
            cancelled.set()

    model.script = [work if during == "model" else ("work", {}), "again"]
    queue.worker(framework(work))
    sent = await queue.send("kept", "a")
    await started.wait()
    await sent.cancel()
    assert (await sent.outcome()).status == "aborted"
    if during == "tool":
        await cancelled.wait()
    assert await (await queue.send("kept", "b")).reply() == "again"
    calls = [call["id"] for message in model.requests[-1] for call in message.get("tool_calls") or []]
    assert calls == [message["tool_call_id"] for message in model.requests[-1] if message["role"] == "tool"]
