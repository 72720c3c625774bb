import { ErrorCode, HarnessError, type HarnessClient, type OpenParams, type OpenResult } from "@harnessd/client";

/** Makes a request of a session that may have been closed since, by a new conversation or by a crash. It is opened for that long. */
export async function inSession<T>(client: HarnessClient, sessionId: string | undefined, request: () => Promise<T>): Promise<T> {
  try {
    return await request();
  } catch (error) {
    if (!(error instanceof HarnessError) || error.code !== ErrorCode.NoSession) throw error;
  }
  await client.request("session/open", { resume: sessionId });
  try {
    return await request();
  } finally {
    await client.request("session/close", { sessionId });
  }
}

/** Asks something of a session that is opened for that alone, and is not kept. */
export async function briefly<T>(client: HarnessClient, params: OpenParams, ask: (session: OpenResult) => Promise<T>): Promise<T> {
  const session = await client.request("session/open", { ...params, ephemeral: true });
  try {
    return await ask(session);
  } finally {
    await client.request("session/close", { sessionId: session.sessionId });
  }
}
