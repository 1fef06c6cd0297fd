import { existsSync } from "node:fs";
import path from "node:path";
import type { Environment } from "../types.js";
import { listDistributions, readDistributionRecord } from "./distribution-metadata.js";

/** The packages installed from wheels whose binaries exceed `thresholdBytes`. */
export async function listBinaryPackages({ sitePackages }: Environment, thresholdBytes: number): Promise<string[]> {
  const names: string[] = [];
  for (const distribution of await listDistributions(sitePackages)) {
    const binaryFiles = (await readDistributionRecord(distribution)).filter(({ file }) =>
      /\.(?:so|pyd|dylib)$/.test(file),
    );
    const totalBytes = binaryFiles.reduce((sum, { bytes }) => sum + bytes, 0);
    if (!isBuiltLocally(distribution.distInfoDirectory) && totalBytes > thresholdBytes) names.push(distribution.name);
  }
  return names;
}

/** The name and version of each dependency that was built from source. */
export async function listSourceBuilds({ sitePackages, freeze }: Environment): Promise<string[]> {
  return (await listDistributions(sitePackages))
    .filter(({ name, distInfoDirectory }) => name in freeze && isBuiltLocally(distInfoDirectory))
    .map(({ name }) => `${name} ${freeze[name]}`);
}

function isBuiltLocally(distInfoDirectory: string): boolean {
  return existsSync(path.join(distInfoDirectory, "uv_build.json"));
}
