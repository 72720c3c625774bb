import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

export interface Tunnel {
  /** The same address, at the tunnel's port. */
  address: string;
  cut(): void;
  mend(): void;
}

/** Forwards a port, as ssh -L does, until it is cut. */
export async function tunnelTo(address: string): Promise<Tunnel> {
  const far = new URL(address);
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const onward = connect(Number(far.port), far.hostname);
    near.pipe(onward).pipe(near);
    for (const socket of [near, onward]) sockets.add(socket.on("error", () => [near.destroy(), onward.destroy()]));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    address: address.replace(`:${far.port}`, `:${(server.address() as AddressInfo).port}`),
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    mend: () => (isCut = false),
  };
}
