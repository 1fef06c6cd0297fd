import type { Command } from "commander";
import type { McpOptions } from "../mcp-server.js";
import { addCommand, addSandboxOption } from "../options.js";

export function registerMcpCommand(program: Command): void {
  addSandboxOption(addCommand(program, "mcp", "serve the tools for coding agents, over standard input and output"))
    .option("--python <python>", "the interpreter, as a path or a version")
    .option("-y, --yes", "let the tools run the project's code without a consent prompt")
    .action(async (options: McpOptions) => (await import("../mcp-server.js")).serveMcp(options));
}
