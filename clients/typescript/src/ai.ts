// Makes an agent on Vercel's `ai` steerable.

import { type ModelMessage, streamText, type ToolSet } from "ai";

import type { Turn } from "./turn.js";

type StreamOptions = Parameters<typeof streamText>[0];

export type Options = Omit<StreamOptions, "prompt" | "messages" | "stopWhen" | "abortSignal"> & {
  /** The conversation so far. The turn's prompt is added to it. */
  messages?: ModelMessage[];
  /** After this many model calls with no word from the user, it fails. Default: 20. */
  maxSteps?: number;
};

/**
 * Answers a turn with `streamText`: streams the text, reports model and tool calls, and takes steers between them.
 * It gives the answer, and the whole conversation to keep for the next turn.
 */
export async function run(turn: Turn, options: Options): Promise<{ text: string; messages: ModelMessage[] }> {
  const { maxSteps = 20, messages: earlier = [], ...settings } = options;
  const messages: ModelMessage[] = [...earlier, { role: "user", content: turn.prompt }];
  const tools = reported(turn, settings.tools ?? {});
  // One step at a time, since what `prepareStep` adds is gone from the step after.
  for (let steps = 1; steps <= maxSteps; steps++) {
    const step = streamText({ onError() {}, ...settings, tools, messages, abortSignal: turn.signal });
    await turn.model(async () => {
      for await (const part of step.stream) {
        if (part.type === "error") throw part.error;
        if (part.type === "text-delta") turn.stream(part.text);
      }
    });
    messages.push(...(await step.responseMessages));
    const isDone = messages.at(-1)?.role !== "tool";
    const steer = await turn.seam({ last: isDone });
    if (steer) {
      messages.push({ role: "user", content: steer.prompt });
      steps = 0;
    } else if (isDone) {
      return { text: await step.text, messages };
    }
  }
  throw new Error(`the agent had no answer after ${maxSteps} steps`);
}

function reported(turn: Turn, tools: ToolSet): ToolSet {
  const wrap = (tool: ToolSet[string]): ToolSet[string] => {
    const { execute } = tool;
    return execute ? { ...tool, execute: (input, call) => turn.tool(() => lastOf(execute(input, call))) } : tool;
  };
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, wrap(tool)]));
}

/** A tool can give its result in stages. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}
