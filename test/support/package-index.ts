import { strToU8, zipSync } from "fflate";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dedent } from "./repository.js";

/**
 * Starts a package index on loopback for fake libraries. It runs in this process, so it responds only while the event
 * loop is not blocked.
 */
export async function startPackageIndex() {
  const wheels = new Map<string, { name: string; entry: object; bytes: Uint8Array }>();
  let truncatesDownloads = false;
  const server = createServer((request, response) => {
    const [, kind, name] = request.url!.split("/");
    const files = [...wheels.values()].filter((wheel) => wheel.name === name).map((wheel) => wheel.entry);
    const listing =
      kind === "simple" && files.length > 0 && JSON.stringify({ meta: { "api-version": "1.1" }, name, files });
    const body = listing || wheels.get(name)?.bytes;
    if (!body) return response.writeHead(404).end();
    const contentType = listing ? "application/vnd.pypi.simple.v1+json" : "application/octet-stream";
    response.writeHead(200, {
      "content-type": contentType,
      "content-length": Buffer.byteLength(body),
      "cache-control": "no-store",
    });
    if (truncatesDownloads && !listing && request.method === "GET")
      response.write(body.slice(0, 100), () => response.destroy());
    else response.end(body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");

  const { port } = server.address() as AddressInfo;

  return {
    url: `http://127.0.0.1:${port}/simple`,

    /** A `date` of null omits the upload time, as many private indexes do. `isSource` publishes an sdist. */
    release(
      name: string,
      version: string,
      files: Record<string, string>,
      {
        requires = [] as string[],
        date = "2024-01-01" as string | null,
        python = "",
        isSource = false,
        tag = "py3-none-any",
      } = {},
    ) {
      const baseName = `${name.replaceAll("-", "_")}-${version}`;
      const extras = new Set(requires.flatMap((line) => /extra == '(.+?)'/.exec(line)?.[1] ?? []));
      const metadata = [
        `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}`,
        ...requires.map((line) => `Requires-Dist: ${line}`),
        ...[...extras].map((extra) => `Provides-Extra: ${extra}`),
        ...(python ? [`Requires-Python: ${python}`] : []),
      ];
      const members = {
        ...files,
        [`${baseName}.dist-info/METADATA`]: `${metadata.join("\n")}\n`,
        [`${baseName}.dist-info/WHEEL`]: `Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: ${tag}\n`,
      };
      const recordPath = `${baseName}.dist-info/RECORD`;
      members[recordPath] = [...Object.keys(members), recordPath].map((file) => `${file},,\n`).join("");
      const sourceMembers = Object.entries({ ...files, "PKG-INFO": members[`${baseName}.dist-info/METADATA`] });
      const entries = isSource
        ? sourceMembers.map(([file, text]) => [`${baseName}/${file}`, text])
        : Object.entries(members);
      const bytes = zipSync(Object.fromEntries(entries.map(([file, text]) => [file, strToU8(dedent(text))])));
      const filename = isSource ? `${baseName}.zip` : `${baseName}-${tag}.whl`;
      const entry = {
        filename,
        url: `/files/${filename}`,
        hashes: { sha256: createHash("sha256").update(bytes).digest("hex") },
        "requires-python": python || null,
        ...(date && { "upload-time": `${date}T00:00:00Z` }),
      };
      wheels.set(filename, { name, entry, bytes });
    },

    /** While `isEnabled` is true, the connection of every download is closed after 100 bytes. */
    breakOff(isEnabled: boolean) {
      truncatesDownloads = isEnabled;
    },

    /** Listens on the same port again after `stop`. */
    async restart() {
      await once(server.listen(port, "127.0.0.1"), "listening");
    },

    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
