// What both platforms export.

export type { ReplyHandler } from "./bridge.js";
export { Aborted, Denied, GiveUp, NoAnswer, NotFound, QueueError, Refused, RetryAfter, Unavailable } from "./errors.js";
export type { FollowOptions, Options, Queue, SendOptions } from "./queue.js";
export type { Receipt } from "./receipt.js";
export type { Running } from "./poller.js";
export type { AskOptions, ChildOptions, Turn } from "./turn.js";
export type { Message, Messages, Outcome, Reply } from "./wire.js";
export type * as wire from "./wire.js";
export type { Answer, TurnHandler } from "./worker.js";
