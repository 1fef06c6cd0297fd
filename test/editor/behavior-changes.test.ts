import assert from "node:assert/strict";
import { runGit } from "../../engine/system/git/git.js";
import { runUptrial } from "../support/cli.js";
import { Repository } from "../support/repository.js";
import { useSharedEditor } from "./support/editor.js";
import { useSampleIndex } from "./support/sample-workspace.js";

const PROJECT_FILES = {
  "requirements.txt": "pricing==1.0\n",
  "invoices.py": `
    import pricing


    def create_invoice(customer, cents):
        return {
            "customer": customer,
            "currency": "EUR",
            "total": pricing.round_price(cents),
            "paid": False,
        }


    def format_receipt(cents):
        return "Total: " + pricing.format_price(cents)
  `,
  "test_invoices.py": `
    import invoices

    def test_invoice_has_a_total():
        assert invoices.create_invoice("Ada", 1250)["total"] > 0

    def test_receipt_names_the_currency():
        assert "EUR" in invoices.format_receipt(1200)
  `,
};

describe("behavior changes in the editor", () => {
  const sample = useSampleIndex();
  const openWorkspace = useSharedEditor();

  before(() => {
    const createModule = (rounding: string, separator: string) => ({
      "pricing.py": `def round_price(cents): return ${rounding}\ndef format_price(cents): return f"{cents // 100}${separator}EUR"\n`,
    });
    sample.index.release("pricing", "1.0", createModule("cents // 100", " "));
    sample.index.release("pricing", "2.0", createModule("-(-cents // 100)", "\\xa0"), { date: "2024-09-01" });
  });

  it("shows each change as a diff, a diagnostic and a CodeLens, and commits once all are accepted", async () => {
    const { root } = new Repository(PROJECT_FILES);
    const { json: trial } = await runUptrial(root, ["try", "pricing==2.0", "--yes", "--json"]);
    assert.equal(trial.reason, "behavior_changed");

    const workbench = await openWorkspace({ shop: root });
    const { panel } = workbench;
    await workbench.openFile("invoices.py");
    await workbench.expectWarnings(2);
    await workbench.getCodeLens(/Result changed: .*12.* → .*13/).click();
    await workbench.expectVerdict(/^Inconclusive .*2 results changed/);
    await workbench.expectText(
      panel.locator(".detail"),
      /create_invoice[^]*invoices\.py:\d+[^]*test_invoice_has_a_total/,
    );
    await workbench.expectText(panel.locator(".detail .removed"), /"total": 12/);
    await workbench.expectText(panel.locator(".detail .inserted"), /"total": 13/);
    await workbench.saveScreenshot("behavior-change");

    await workbench.clickPanelButton("Accept this change");
    await workbench.expectHeader(/1 of 2 accepted/);
    assert.equal(await panel.getByRole("button", { name: "Accept", exact: true }).isDisabled(), true);
    await panel.getByRole("treeitem", { name: "format_receipt" }).click();
    await workbench.expectText(panel.locator(".detail .inserted"), /12\\xa0EUR/);
    await workbench.clickPanelButton("Accept this change");
    await workbench.expectHeader(/You accepted every change/);
    await workbench.saveScreenshot("behavior-change-accepted");

    await workbench.clickPanelButton("Accept");
    await workbench.expectVerdict(/^Pass .*Accepted: 2 behavior changes/);
    assert.match(await runGit(root, ["log", "-1", "--format=%B"]), /Accepted behavior changes:[^]*create_invoice/);
  });

  it("flags the changes that hold a package back in a trial of all upgrades @slow", async () => {
    const { root } = new Repository(PROJECT_FILES);
    const { json: trial } = await runUptrial(root, ["try", "--all", "--yes", "--json"]);
    assert.equal(trial.heldBack[0].reason, "behavior_changed");

    const workbench = await openWorkspace({ store: root });
    await workbench.openFile("invoices.py");
    await workbench.expectWarnings(2);
    await workbench
      .getCodeLens(/Result changed: .*12.* → .*13.*Try.pricing.2\.0/)
      .first()
      .waitFor();
    await workbench.saveScreenshot("behavior-change-held-back");
  });
});
