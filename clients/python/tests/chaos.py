"""Sends, works and delivers through this client, and prints what it is told for the gateway's chaos ledger."""

import asyncio
import itertools
import json
import os
import random
import sys

import queue_client


def note(*entry):
    print(json.dumps(entry), flush=True)


async def send(queue, session, ending):
    for number in itertools.takewhile(lambda _: not ending.done(), itertools.count()):
        text = f"{session}-{number}"
        sent = await queue.send(session, text, mode=random.choice(["steer", "followup", "collect"]))
        note("acknowledge", text, session, sent.run_id)
        await asyncio.sleep(random.uniform(0, 0.4))


async def work(turn):
    heard = [message.text for message in turn.messages]
    note("begin", turn.session, turn.details["turn"], heard)
    if random.random() < 0.25:
        note("promise", turn.session, aside := f"run {turn.details['run']} is working")
        await turn.say(aside)
    async with turn.tool():
        await asyncio.sleep(random.uniform(0, 0.1))
    steered = [message.text for message in steer.messages] if (steer := await turn.seam(last=True)) else []
    note("hear", turn.session, steered)
    note("end", turn.session, turn.details["turn"])
    note("promise", turn.session, reply := f"run {turn.details['run']} heard {' '.join(heard + steered)} ")
    return reply


async def post(reply):
    if random.random() < 0.02:
        raise queue_client.RetryAfter(0.02)
    note(
        "post",
        {"id": reply.id, "kind": reply.kind, "text": reply.text, "sessionKey": reply.session, "runIds": reply.run_ids},
    )


async def main():
    random.seed(os.environ["SEED"])
    async with queue_client.connect(sys.argv[1:], os.environ["QUEUE_TOKEN"]) as queue:
        queue.worker(work, concurrency=40)
        queue.replies(post)
        ending = asyncio.create_task(asyncio.to_thread(sys.stdin.read))
        await asyncio.gather(*(send(queue, f"s{number}", ending) for number in range(60)))
        note("sent")
        await queue.serve()


asyncio.run(main())
