// Listening to one session. Each listener has a socket of its own: the gateway counts a reply as read once it has
// sent it, so a socket must get only what somebody is reading.

import { Connection, newKey, type Target } from "./connection.js";
import type { Receipt } from "./receipt.js";
import type * as wire from "./wire.js";

/** A new socket, or a gap in what came over the last. */
type Gap = { method: "missed" };

class Following {
  readonly connection: Connection;
  sockets = 1;
  #heard: (wire.Notification | Gap)[] = [];
  #end?: { error?: unknown };
  #wake = () => {};

  constructor(
    target: Target,
    private readonly kind: wire.NotificationKind,
    private readonly subject: wire.Subscribe,
  ) {
    this.connection = new Connection(target);
    this.connection.onNotification = (notification) => this.#add(notification);
  }

  async start(): Promise<void> {
    await this.#subscribe();
    const gap = () => this.#add({ method: "missed" });
    this.connection.onOpen = () => {
      this.sockets++;
      gap();
      this.#subscribe().then(gap, (error) => this.end({ error }));
    };
    this.connection.onEnd = (error) => this.end({ error });
  }

  end(how: { error?: unknown }): void {
    this.#end ??= how;
    this.#wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<wire.Notification | Gap> {
    for (;;) {
      while (this.#heard.length > 0) yield* this.#heard.splice(0);
      if (this.#end?.error) throw this.#end.error;
      if (this.#end) return;
      await new Promise<void>((wake) => (this.#wake = wake));
    }
  }

  #subscribe(): Promise<unknown> {
    const selected = this.connection.call("events.select", { kinds: [this.kind] });
    return Promise.all([selected, this.connection.call("events.subscribe", this.subject)]);
  }

  #add(notification: wire.Notification | Gap): void {
    this.#heard.push(notification);
    this.#wake();
  }
}

export async function* streamAnswer(
  target: Target,
  session: string,
  send: () => Promise<Receipt>,
  closed: AbortSignal,
) {
  const [following, left] = [new Following(target, "delta", { sessionKey: session }), new AbortController()];
  const close = () => following.connection.close();
  closed.addEventListener("abort", close);
  try {
    await following.start();
    const receipt = await send();
    // One more round trip, so that the last pieces have come.
    const whole = receipt.reply({ signal: left.signal }).finally(() => following.connection.call("server.info", {}));
    whole.then(
      () => following.end({}),
      (error) => following.end({ error }),
    );
    let [shown, hasGap] = ["", false];
    for await (const heard of following) {
      hasGap ||= heard.method === "missed";
      if (heard.method !== "delta" || hasGap) continue;
      const { run, runIds, text } = heard.params;
      if (run !== receipt.details.run && !runIds.includes(receipt.runId)) continue;
      shown += text;
      yield text;
    }
    const reply = await whole;
    if (!shown.endsWith(reply)) yield reply.startsWith(shown) ? reply.slice(shown.length) : `\n\n${reply}`;
  } finally {
    closed.removeEventListener("abort", close);
    left.abort();
    close();
  }
}

export async function* followReplies(target: Target, chat: wire.RepliesOfChat, closed: AbortSignal[]) {
  const following = new Following(target, "reply", { sessionKey: chat.sessionKey, owner: chat.owner });
  // The socket is closed here too, since a reader that never asks for the next reply never reaches `finally`.
  const stop = () => following.connection.close();
  closed.forEach((signal) => signal.addEventListener("abort", stop));
  const given = new Set<number>();
  // What was sent into a dying socket counts as seen, so after the first list only this cursor is trusted.
  let caughtUpTo = 0;
  async function* missed(unseen: boolean) {
    const sockets = following.sockets;
    for (let cursor: number | null = caughtUpTo; cursor !== null;) {
      // Listing marks replies as seen. With the key, a repeat after a lost response lists them again.
      const params: wire.RepliesOfChat = { ...chat, cursor, unseen, idempotencyKey: newKey() };
      const page = await following.connection.call("chat.replies", params);
      yield* page.replies;
      cursor = page.nextCursor ?? null;
      if (cursor === null && sockets === following.sockets) caughtUpTo = page.newest ?? caughtUpTo;
    }
  }
  async function* all() {
    yield* missed(true);
    for await (const heard of following) {
      if (heard.method === "missed") yield* missed(false);
      if (heard.method === "reply" && isOn(chat, heard.params)) yield heard.params;
    }
  }
  try {
    await following.start();
    if (closed.some((signal) => signal.aborted)) return;
    for await (const reply of all()) if (!given.has(reply.id) && given.add(reply.id)) yield reply;
  } catch (error) {
    if (!closed.some((signal) => signal.aborted)) throw error;
  } finally {
    closed.forEach((signal) => signal.removeEventListener("abort", stop));
    following.connection.close();
  }
}

/** Whether it matches as much of the route as was named. */
function isOn({ channel, chat, thread }: wire.RepliesOfChat, reply: wire.Reply): boolean {
  const matches = (wanted?: string | null, actual?: string | null) => !wanted || wanted === actual;
  return matches(channel?.toLowerCase(), reply.channel) && matches(chat, reply.chat) && matches(thread, reply.thread);
}
