import { once } from "node:events";
import { type IncomingMessage, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Received {
  url: URL;
  headers: IncomingMessage["headers"];
  body: string;
}

/** A site on loopback, which stands in for an identity provider, a list's publisher or a webhook's receiver. */
export interface Site extends AsyncDisposable {
  url: string;
  received: Received[];
}

export async function startSite(answer: (request: Received, response: ServerResponse) => void): Promise<Site> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const received: Received[] = [];
  server.on("request", (message: IncomingMessage, response: ServerResponse) => {
    void text(message).then((body) => {
      const request = { url: new URL(message.url ?? "", url), headers: message.headers, body };
      received.push(request);
      answer(request, response);
    });
  });
  const stop = async () => {
    server.closeAllConnections();
    await once(server.close(), "close");
  };
  return { url, received, [Symbol.asyncDispose]: stop };
}
