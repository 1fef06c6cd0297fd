import { execa } from "execa";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { chromium } from "playwright-core";
import which from "which";

/** The headless shell has no browser interface to draw, so it needs less CPU time. */
const CHROMIUM_EXECUTABLE_NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];

/** Launches a browser that can resolve only the loopback address. */
export async function launchBrowser() {
  return chromium.launch({
    executablePath: await findChromium(),
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
}

/** Returns `CHROMIUM_EXECUTABLE` or a Chromium on PATH. Otherwise installs one with apt-get (as root) or Playwright. */
async function findChromium() {
  const findInstalledChromium = () =>
    CHROMIUM_EXECUTABLE_NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  const existingPath = process.env.CHROMIUM_EXECUTABLE || findInstalledChromium();
  if (existingPath) return existingPath;

  const playwrightCli = path.join(
    path.dirname(createRequire(import.meta.url).resolve("playwright-core/package.json")),
    "cli.js",
  );
  const isRoot = process.getuid?.() === 0;
  if (isRoot && which.sync("apt-get", { nothrow: true })) {
    await execa("apt-get", ["update", "-qq"], { reject: false });
    await execa("apt-get", ["install", "-y", "-qq", "chromium-headless-shell"], {
      reject: false,
      env: { DEBIAN_FRONTEND: "noninteractive" },
    });
  }
  if (!findInstalledChromium() && !existsSync(chromium.executablePath())) {
    await execa(process.execPath, [playwrightCli, "install", "--no-shell", "chromium"], { reject: false });
  }
  const installedPath = findInstalledChromium() ?? chromium.executablePath();
  if (existsSync(installedPath)) return installedPath;
  throw new Error("The editor's tests need Chromium. Install it, or name it in CHROMIUM_EXECUTABLE.");
}
