import { render, type JSX } from "preact";
import { addHostListener, postToHost, setPanelSubject } from "./host.js";
import { Header } from "./components/header.js";
import type { PanelState, Screen } from "./protocol.js";
import { ContractResult } from "./screens/contract.js";
import { RunningProgress } from "./screens/running.js";
import { TrialResult } from "./screens/trial.js";

function Panel({ screen }: { screen: Screen }): JSX.Element {
  return (
    <>
      <Header header={screen.header} />
      {screen.kind === "running" && <RunningProgress screen={screen} />}
      {screen.kind === "trial" && <TrialResult key={screen.trial.id} screen={screen} />}
      {screen.kind === "contract" && <ContractResult screen={screen} />}
    </>
  );
}

function getSubject(screen: Screen): PanelState["subject"] {
  if (screen.kind === "trial") return { directory: screen.directory, id: screen.trial.id };
  return screen.kind === "contract" ? { directory: screen.directory } : undefined;
}

addHostListener((message) => {
  if (message.type !== "screen") return;
  const { screen } = message;
  setPanelSubject(getSubject(screen));
  document.body.dataset.screen = screen.kind;
  render(<Panel screen={screen} />, document.body);
});
postToHost({ type: "ready" });
