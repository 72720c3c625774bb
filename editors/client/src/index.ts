export { HarnessClient, type ClientEvents, type ClientOptions, type ResumeOptions } from "./client.js";
export { DaemonExitedError, DaemonNotFoundError, ErrorCode, HarnessError, WithdrawnError } from "./errors.js";
export type { EventOf, Method, Params, Result } from "./methods.js";
export type * from "./protocol.js";
