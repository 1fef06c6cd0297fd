import type { JSX } from "preact";
import {
  formatChangeReason,
  formatCount,
  formatVersionChange,
  toPrintableText,
  type TrialRecord,
  type VersionChange,
} from "../../engine/api/editor/common.js";
import { postToHost } from "../host.js";
import { Button, Icon, InlineMarkdown, Link, STATUS_ICONS } from "../components/controls.js";

const MAX_LISTED_TEST_COUNT = 200;

export function Packages({ moves: versionChanges, heldBack }: Pick<TrialRecord, "moves" | "heldBack">): JSX.Element {
  return (
    <div class="page">
      {heldBack.length > 0 && <h2>Held back</h2>}
      {heldBack.map((upgrade) => (
        <HeldBackCard key={upgrade.name} upgrade={upgrade} />
      ))}
      {versionChanges.length > 0 && heldBack.length > 0 && <h2>Upgraded</h2>}
      <VersionChangeTable versionChanges={versionChanges} />
    </div>
  );
}

export function VersionChangeTable({ versionChanges }: { versionChanges: VersionChange[] }): JSX.Element | null {
  if (versionChanges.length === 0) return null;
  return (
    <table aria-label="Version changes">
      <thead>
        <tr>
          {["Package", "Before", "After", "Why"].map((name) => (
            <th scope="col">{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {versionChanges.map((versionChange) => (
          <tr key={versionChange.name}>
            <th scope="row">{versionChange.name}</th>
            <td>{versionChange.from ?? "not installed"}</td>
            <td>{versionChange.to ?? "dropped"}</td>
            <td class="muted">{formatChangeReason(versionChange)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function HeldBackCard({ upgrade }: { upgrade: TrialRecord["heldBack"][number] }): JSX.Element {
  const { name, tests, firstFailing } = upgrade;
  const canBisect = !firstFailing && upgrade.reason !== "not_exercised";
  return (
    <div class="card" role="group" aria-label={name}>
      <Icon {...STATUS_ICONS[upgrade.verdict === "inconclusive" ? "warning" : "bad"]} />
      <div>
        <strong>{formatVersionChange(upgrade)}</strong>
        <p class="muted">
          <InlineMarkdown text={upgrade.summary} />
        </p>
        {firstFailing && <p>The first version that fails is {toPrintableText(firstFailing)}.</p>}
        {canBisect && (
          <p>
            <Link onClick={() => postToHost({ type: "tryAlone", name, bisect: true })}>
              Find the newest passing version
            </Link>
          </p>
        )}
        {tests.length > 0 && (
          <details>
            <summary>{formatCount(tests.length, "regression")}</summary>
            {tests.slice(0, MAX_LISTED_TEST_COUNT).map((id) => (
              <p>{toPrintableText(id)}</p>
            ))}
            {tests.length > MAX_LISTED_TEST_COUNT && <p class="muted">Try it alone to see them all.</p>}
          </details>
        )}
      </div>
      <Button onClick={() => postToHost({ type: "tryAlone", name })}>Try it alone</Button>
    </div>
  );
}
