import type { Error as WireError, ErrorData } from "./protocol.js";

/** The codes of a {@link HarnessError}. */
export const ErrorCode = {
  Parse: -32700,
  InvalidRequest: -32600,
  MethodNotFound: -32601,
  InvalidParams: -32602,
  Internal: -32603,
  Busy: -32000,
  RateLimited: -32001,
  NoSession: -32002,
  Project: -32003,
  AgentUnavailable: -32004,
} as const;

/** The daemon refused a request. An agent that ran and failed is a result, not an error. */
export class HarnessError extends Error {
  override name = "HarnessError";
  readonly code: number;
  readonly data: ErrorData;

  constructor(error: WireError) {
    super(error.message);
    this.code = error.code;
    this.data = error.data ?? {};
  }
}

/** There is no daemon to start. */
export class DaemonNotFoundError extends Error {
  override name = "DaemonNotFoundError";

  constructor(command: string) {
    super(`${command} was not found. Put it on PATH, or run make install in a clone of Harness.`);
  }
}

/** The daemon ended before it replied. The request may have taken effect, so it is not sent again. */
export class DaemonExitedError extends Error {
  override name = "DaemonExitedError";
}

/** Work was still waiting for the rate limit when it was told to stop, so it was never sent. */
export class WithdrawnError extends Error {
  override name = "WithdrawnError";

  constructor(method: string) {
    super(`The ${method} request was stopped before it was sent.`);
  }
}
