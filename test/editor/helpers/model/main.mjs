// A language model that reads one symbol and then makes one edit, and a stand-in for a coding agent that calls the editor's tools.
import * as vscode from "vscode";

const MODEL = {
  id: "one",
  name: "Script",
  family: "scripted",
  version: "1",
  maxInputTokens: 1e5,
  maxOutputTokens: 1e3,
  capabilities: {},
};

export function activate() {
  vscode.lm.registerLanguageModelChatProvider("scripted", {
    provideLanguageModelChatInformation: () => [MODEL],
    provideTokenCount: async (_, text) => Math.ceil(JSON.stringify(text).length / 4),
    async provideLanguageModelChatResponse(_, [message], __, progress) {
      const question = message.content[0].value;
      const { path, lines } = JSON.parse(/^\{.*"lines":.*$/m.exec(question)[0]);
      const { line, text } = lines.find((one) => one.text.includes("tally.half("));
      const edit = { path, startLine: line, endLine: line, replacement: text.replace(/tally\.half\(\w+\)/, "int($&)") };
      const answer = question.includes('"release":"new"') ? { edits: [edit] } : { read: [{ symbol: "tally.half" }] };
      for (const part of ["```json\n", JSON.stringify(answer), "\n```"])
        progress.report(new vscode.LanguageModelTextPart(part));
    },
  });

  vscode.commands.registerCommand("scripted.callTool", async () => {
    const { name, input } = JSON.parse(await vscode.window.showInputBox({ placeHolder: "The call" }));
    const said = await vscode.lm.invokeTool(name, { input }).then(
      ({ content }) => content[0].value,
      (error) => error.message,
    );
    await vscode.window.showTextDocument(
      await vscode.workspace.openTextDocument({ content: `The tool said: ${said}` }),
    );
  });
}
