// A session in a worker of its own, with the methods of one on this thread. worker.js answers it.
import { messageOf, TenonError } from "./error.js";

/**
 * @typedef {{value: unknown} | {code: import("./index").ErrorCode, message: string}} Answer
 * @typedef {{resolve: (value: any) => void, reject: (error: TenonError) => void}} Waiter
 */

/**
 * A message would take the whole of a buffer that its view is only a part of, and would not copy
 * a shared one.
 * @param {import("./types.js").CheckedTensor} tensor
 * @param {ArrayBuffer[]} transfer
 */
function copyToSend({ data, dims }, transfer) {
  if (Array.isArray(data)) return { data, dims };
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
  transfer.push(bytes.buffer);
  return { data: bytes, dims };
}

export class RemoteSession {
  /**
   * @param {import("./session.js").Request} request
   * @param {import("./host.js").Host} host
   */
  static async open(request, host) {
    const session = new RemoteSession(host);
    try {
      session.description = await session.call("open", request);
      return session;
    } catch (error) {
      await session.release();
      throw error;
    }
  }

  /** @param {import("./host.js").Host} host */
  constructor(host) {
    this.description = /** @type {import("./index").Description} */ ({});
    /** @type {Waiter[]} in the order of the calls, which is that of the answers */
    this.waiters = [];
    /** @type {TenonError | undefined} */
    this.ending = undefined;
    try {
      this.worker = host.startWorker();
    } catch (error) {
      throw new TenonError("backend", `cannot start a worker: ${messageOf(error)}`);
    }
    this.worker.onFailure((why) =>
      this.end(new TenonError("backend", `the worker failed: ${why}`)),
    );
    this.worker.onMessage((/** @type {Answer} */ answer) => {
      const waiter = this.waiters.shift();
      this.worker.keepAlive(this.waiters.length > 0);
      if ("code" in answer) waiter?.reject(new TenonError(answer.code, answer.message));
      else waiter?.resolve(answer.value);
    });
  }

  /**
   * @param {"open" | "run" | "reset" | "profile"} method
   * @param {unknown} [argument]
   * @param {ArrayBuffer[]} [transfer]
   * @returns {Promise<any>}
   */
  call(method, argument, transfer) {
    return new Promise((resolve, reject) => {
      if (this.ending) throw this.ending;
      this.worker.send({ method, argument }, transfer);
      this.worker.keepAlive(true);
      this.waiters.push({ resolve, reject });
    });
  }

  /** @param {TenonError} reason */
  end(reason) {
    this.ending = reason;
    this.worker.stop();
    for (const waiter of this.waiters.splice(0)) waiter.reject(reason);
  }

  /**
   * @param {import("./types.js").CheckedInput[]} values
   * @returns {Promise<import("./index").Output[]>}
   */
  run(values) {
    /** @type {ArrayBuffer[]} */
    const transfer = [];
    const copies = values.map((value) =>
      Array.isArray(value)
        ? value.map((item) => copyToSend(item, transfer))
        : value && copyToSend(value, transfer),
    );
    return this.call("run", copies, transfer);
  }

  reset() {
    return this.call("reset");
  }

  profile() {
    return this.call("profile");
  }

  async release() {
    this.end(new TenonError("cancelled", "the model was released"));
  }
}
