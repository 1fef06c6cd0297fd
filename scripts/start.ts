import { execa } from "execa";
import path from "node:path";
import { ensureExample, ensureUv, ROOT, runScript } from "./support/project.js";

await runScript(async () => {
  await ensureUv();
  const exampleDirectory = path.relative(ROOT, await ensureExample({ fresh: true }));
  const command = [path.join("dist", "cli.js"), "try", "marshmallow", "--repo", exampleDirectory, "--yes"];
  console.log(`Trying the newest marshmallow on the example project:\n  node ${command.join(" ")}\n`);
  const { exitCode } = await execa(process.execPath, command, { cwd: ROOT, stdio: "inherit", reject: false });
  process.exitCode = exitCode ?? 1;
  if (exitCode !== 0) return;
  console.log("\nTo see this trial in an editor:      npm run editor");
  console.log("To install Uptrial in your editor:   npm run package");
});
