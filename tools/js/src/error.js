/** @typedef {import("./index").ErrorCode} ErrorCode */

export class TenonError extends Error {
  /**
   * @param {ErrorCode} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.name = "TenonError";
    this.code = code;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {unknown} error
 * @param {ErrorCode} code for an error that has none
 * @param {string} context
 */
export function withContext(error, code, context) {
  const known = error instanceof TenonError ? error.code : code;
  return new TenonError(known, `${context}: ${messageOf(error)}`);
}
