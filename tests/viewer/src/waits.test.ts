// The profile of tests/support/woken.py, which is 84 ms long.
import assert from "node:assert/strict";
import { test } from "node:test";
import { writePage } from "./hotstack";
import { type Viewer, withViewer } from "./viewer";

const WAKERS = "wakers.hst";
const WAITER = "#view=chart&chartThread=0";

async function chooseMoment(viewer: Viewer, ms: number): Promise<string> {
  await viewer.page.mouse.click(...(await viewer.chartBox(ms / 84, 1)));
  await viewer.settle();
  return viewer.text(".wait-bar");
}

test("blocked and ready time can be shown alone", () =>
  withViewer(writePage(WAKERS), "", async (viewer, page) => {
    for (const [label, samples] of [
      ["Blocked only", 72],
      ["Ready only", 4],
      ["Waiting only", 76],
    ] as const) {
      await page.getByLabel("Which samples count").selectOption(label);
      await viewer.settle();
      assert.equal(await viewer.selectedSamples(), samples);
    }
  }));

test("choosing a wait shows its waker, and goes there", () =>
  withViewer(writePage(WAKERS), WAITER, async (viewer, page) => {
    assert.match(await chooseMoment(viewer, 32), /^Ready/);
    assert.match(await chooseMoment(viewer, 60), /woken by a timer/);
    assert.match(await chooseMoment(viewer, 72), /woken by another process/);
    assert.match(await chooseMoment(viewer, 79), /waker was not recorded/);
    const text = await chooseMoment(viewer, 10);
    assert.match(text, /^Blocked for 30(\.0)? ms, then woken by holder 2.*unlock ← commit ← main$/);
    await viewer.click(viewer.button("Go to waker"));
    assert.match(await page.getByLabel("Thread", { exact: true }).inputValue(), /^holder 2/);
    assert.equal((await viewer.details()).name, "commit");
    await viewer.back();
    assert.equal(await viewer.text(".wait-bar"), text);
  }));

test("a page has no stack of a waker whose thread it leaves out", () =>
  withViewer(writePage(WAKERS, "--thread", "waiter"), WAITER, async (viewer) => {
    assert.match(await chooseMoment(viewer, 10), /woken by a thread that is not in this page$/);
  }));
