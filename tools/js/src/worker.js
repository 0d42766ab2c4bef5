// A worker's script. It becomes one of a pool's threads, or holds a session for remote.js.
import { runThread } from "./engine.js";
import { messageOf, TenonError } from "./error.js";
import { findHost } from "./host.js";
import { Session } from "./session.js";

/** @type {Session} */
let session;

/**
 * @param {import("./host.js").Host} host
 * @param {"open" | "run" | "reset" | "profile"} method
 * @param {any} argument
 * @returns {Promise<[unknown, ArrayBuffer[]?]>} the result, and the buffers that can move with it
 */
async function perform(host, method, argument) {
  if (method === "open") {
    session = await Session.open(argument, host);
    return [session.description];
  }
  if (method !== "run") return [await session[method]()];
  const outputs = await session.run(argument);
  const arrays = outputs.flat().map((tensor) => tensor?.data);
  return [outputs, arrays.flatMap((data) => (ArrayBuffer.isView(data) ? [data.buffer] : []))];
}

findHost().then((host) => {
  const parent = host.parent();
  let turn = Promise.resolve();
  parent.onMessage(({ start, method, argument }) => {
    turn = turn.then(async () => {
      try {
        if (start) return await runThread(start, () => parent.send({}));
        const [value, transfer] = await perform(host, method, argument);
        parent.send({ value }, transfer);
      } catch (error) {
        const code = error instanceof TenonError ? error.code : "backend";
        parent.send({ code, message: messageOf(error) });
      }
    });
  });
});
