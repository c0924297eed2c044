// The size limits that the API fixes.

import { Refused } from "./errors.js";

/** For a call's parameters: 4 MiB, less the JSON-RPC envelope. */
export const MAX_PARAMS_BYTES = (4 << 20) - 1024;
/** For the entries that one call sends, takes, renews or finishes. */
export const MAX_BATCH_SIZE = 1000;

export function checkSize(json: string): string {
  if (json.length * 3 > MAX_PARAMS_BYTES && new Blob([json]).size > MAX_PARAMS_BYTES) {
    throw new Refused("a call may have 4 MiB at most", "limit");
  }
  return json;
}
