// Opens a standard WebSocket to a gateway.

import { fromWire } from "./errors.js";
import { type Dial, DIAL_TIMEOUT_MS } from "./link.js";

export const dial: Dial = async (url, token, events) => {
  const encoded = encodeURIComponent(token).replace(/[()]/g, (bracket) => (bracket === "(" ? "%28" : "%29"));
  const socket = new WebSocket(`${url.replace(/^http/i, "ws")}/ws`, ["queue", `bearer.${encoded}`]);
  const timer = setTimeout(() => socket.close(), DIAL_TIMEOUT_MS);
  const isOpen = await new Promise((done) => {
    socket.onopen = () => done(true);
    socket.onclose = () => done(false);
  });
  clearTimeout(timer);
  if (!isOpen) throw await whyNot(url, token);
  socket.onmessage = ({ data }) => events.message(data);
  socket.onclose = ({ code, reason }) => events.close(code, reason);
  const drop = () => {
    socket.onmessage = socket.onclose = null;
    socket.close();
    events.close(1006, "");
  };
  return { send: (text) => socket.send(text), drop, sendsCloseFrame: true };
};

/** A browser does not say why a WebSocket was refused, so this asks over HTTP. */
async function whyNot(url: string, token: string): Promise<Error> {
  const request = { method: "POST", body: "[]", headers: { authorization: `Bearer ${token}` } };
  const response = await fetch(`${url}/rpc`, { ...request, signal: AbortSignal.timeout(DIAL_TIMEOUT_MS) }).catch(
    () => {},
  );
  if (response?.status === 401 || response?.status === 403) return fromWire((await response.json()).error);
  return new Error("it cannot be reached, or lacks --allow-origin for this site");
}
