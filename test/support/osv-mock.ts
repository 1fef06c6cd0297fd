import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** Starts a mock of the OSV API on loopback. Each page of a result has one record. */
export async function startOsvMock() {
  const entries: { name: string; versions: string[]; record: { id: string } }[] = [];
  const requestUrls: string[] = [];
  /** The HTTP statuses of the next responses. */
  const errorStatuses: number[] = [];
  const server = createServer(async (request, response) => {
    requestUrls.push(request.url!);
    if (errorStatuses.length > 0) return response.writeHead(errorStatuses.shift()!, { "retry-after": "0.01" }).end();
    if (request.method === "GET")
      return response.end(JSON.stringify(entries.find(({ record }) => request.url!.endsWith(`/${record.id}`))?.record));
    const { queries } = (await json(request)) as { queries };
    const results = queries.map((query) => {
      const [entry, nextEntry] = entries
        .filter(({ name, versions }) => name === query.package.name && versions.includes(query.version))
        .slice(Number(query.page_token ?? 0));
      const nextPageToken = nextEntry && String(Number(query.page_token ?? 0) + 1);
      return entry ? { vulns: [{ id: entry.record.id, modified: "2024" }], next_page_token: nextPageToken } : {};
    });
    response.end(JSON.stringify({ results }));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requestUrls,
    errorStatuses,
    addRecord(id: string, name: string, versions: string[], events: object[], fields = {}) {
      const affected = [{ package: { name, ecosystem: "PyPI" }, ranges: [{ type: "ECOSYSTEM", events }] }];
      const record = { id, affected, ...fields };
      entries.push({ name, versions, record });
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
