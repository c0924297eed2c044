import asyncio

import pytest
from conftest import ADMIN

import queue_client
from queue_client import Denied, NoAnswer, QueueError, Refused, Unavailable


async def echo(turn):
    return turn.prompt


async def test_errors_name_their_cause(gateway, queue):
    with pytest.raises(Denied):
        async with queue_client.connect(gateway.url, "wrong"):
            pass
    token = (await queue.call("tokens.create", {"owner": "ann", "role": "user"}))["token"]
    async with queue_client.connect(gateway.url, token, retry_timeout=0.3) as ann:
        with pytest.raises(Denied, match="ann:"):
            await ann.send("bob:1", "a")
        for size in (2 << 20, 5 << 20):
            with pytest.raises(Refused, match=r"MiB|maxTextBytes"):
                await ann.send("ann:1", "x" * size)
        sent = await ann.send("ann:1", "a")
        await sent.cancel()
        with pytest.raises(NoAnswer, match="cancelled"):
            await sent.reply()
        await gateway.kill()
        with pytest.raises(Unavailable, match=gateway.url):
            await ann.send("ann:1", "b")


async def test_messages_sent_together_keep_their_order_and_a_bad_one_fails_alone(queue):
    modes = ["followup", "nonsense", "followup", "followup"]
    sends = (queue.send("s", str(number), mode=mode) for number, mode in enumerate(modes))
    results = await asyncio.gather(*sends, return_exceptions=True)
    assert [isinstance(result, QueueError) for result in results] == [False, True, False, False]
    assert [it["text"] for it in (await queue.call("queue.list", {"sessionKey": "s"}))["waiting"]] == ["0", "2", "3"]


async def test_a_send_whose_answer_is_lost_gets_in_once(gateway, linked):
    gateway.lose_answer_to = b'"results"'
    assert (await linked.send("s", "a")).status == "duplicate"
    assert (await linked.call("lanes.list"))["waiting"] == 1


async def test_a_call_that_is_unsafe_to_repeat_is_reported_as_in_doubt(gateway, linked):
    gateway.lose_answer_to = b'"token"'
    with pytest.raises(Unavailable) as caught:
        await linked.call("tokens.create", {"owner": "ann", "role": "user"})
    assert caught.value.in_doubt
    assert len((await linked.call("tokens.list"))["tokens"]) == 1


async def test_a_reply_is_awaited_through_a_restart(gateway, queue):
    reply = asyncio.create_task((await queue.send("s", "a")).reply())
    await gateway.restart()
    queue.worker(echo)
    assert await reply == "a"


@pytest.mark.parametrize(
    ("streamed", "expected"),
    [([], "one two"), (["one", " two"], "one two"), (["one"], "one two"), (["Searching"], "Searching\n\none two")],
)
async def test_a_stream_ends_with_the_whole_answer(queue, streamed, expected):
    @queue.worker
    async def _(turn):
        for text in streamed:
            turn.stream(text)
        return "one two"

    assert "".join([text async for text in queue.stream("s", "a")]) == expected


async def test_a_follower_gets_what_it_missed_and_can_answer_a_question(gateway, queue):
    queue.worker(lambda turn: turn.ask("Sure?", choices=["yes"]))
    await queue.send("s", "a")
    async with queue_client.connect(gateway.url, ADMIN) as window:
        replies = window.follow("s")
        question = await anext(replies)
        await gateway.restart()
        await window.send("s", "YES", answers=question.id)
        assert (question.choices, (await anext(replies)).text) == (["yes"], "yes")
        await replies.aclose()


async def test_a_bridge_is_given_a_reply_again_until_it_returns_or_gives_up(queue):
    attempts, errors = asyncio.Queue(), [queue_client.RetryAfter(0), OSError("down"), None, queue_client.GiveUp("gone")]

    @queue.replies(channel="slack")
    async def _(reply):
        attempts.put_nowait((reply.text, reply.attempt))
        if error := errors.pop(0):
            raise error

    queue.worker(echo)
    for text in "ab":
        await queue.send("s", text, channel="slack", mode="followup")
    assert [await attempts.get() for _ in range(4)] == [("a", 1), ("a", 2), ("a", 3), ("b", 1)]
    while not (listed := (await queue.call("replies.list"))["replies"]):
        pass
    assert listed[0]["cause"] == "GiveUp: gone"


async def test_a_follower_gets_its_owners_replies_even_if_one_is_lost_on_the_way(gateway, queue, linked):
    queue.worker(lambda turn: asyncio.sleep(0, turn.prompt))
    window = await queue.call("tokens.create", {"owner": "ann", "role": "user", "sessionPrefix": "s"})
    async with queue_client.connect(gateway.link_url, window["token"]) as ann:
        replies, only_anns = ann.follow("s"), linked.follow("s", owner="ann")
        await queue.send("s", "first", owner="ann", mode="followup")
        assert (await anext(replies)).text == "first"
        gateway.lose_answer_to = b"second"
        await queue.send("s", "second", owner="ann", mode="followup")
        assert (await anext(replies)).text == "second"
        await replies.aclose()

    heard = asyncio.ensure_future(anext(only_anns))
    await asyncio.sleep(0.2)
    for owner in ["bob", "ann"]:
        await queue.send("s", f"for {owner}", owner=owner, mode="followup")
    assert (await heard).text == "for ann"
    await only_anns.aclose()


async def test_a_follower_gets_unseen_replies_when_their_first_listing_is_lost(gateway, queue):
    queue.worker(echo)
    token = (await queue.call("tokens.create", {"owner": "ann", "role": "user"}))["token"]
    async with queue_client.connect(gateway.link_url, token) as ann:
        sent = await ann.send("ann:1", "unseen")
        await queue.call("chat.wait", {"sessionKey": "ann:1", "runId": sent.run_id})
        gateway.lose_answer_to = b'"newest"'
        replies = ann.follow("ann:1")
        assert ((await anext(replies)).text, gateway.lose_answer_to) == ("unseen", None)
        await replies.aclose()


async def test_a_send_that_is_given_up_before_it_has_left_is_not_sent(gateway, queue):
    await gateway.kill()
    first = asyncio.ensure_future(queue.send("s", "a"))
    await asyncio.sleep(0.1)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(queue.send("s", "b"), 0.1)
    await gateway.start()
    await first
    assert (await queue.send("s", "c")).details["position"] == 2
