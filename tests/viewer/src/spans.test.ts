// The profile of tests/support/spans.py.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { profilePath, writePage } from "./hotstack";
import { withViewer } from "./viewer";

const TRACK_HEIGHT = 24;

test("a click on the slow span selects its samples", () =>
  withViewer(writePage("spans.hst"), "#view=functions", async (viewer, page) => {
    const tracks = page.getByRole("img", { name: /^Spans\. request: 100\. query: 1\. Sampling/ });
    const box = await tracks.boundingBox();
    assert.ok(box);
    const [x, y] = [box.x + box.width * 0.92, box.y + TRACK_HEIGHT / 2];
    assert.match(await viewer.tooltipAt([x, y]), /request.*In all.*100.*Took.*50\.0 ms/s);
    await page.mouse.click(x, y);
    await viewer.settle();
    const rows = await viewer.text(".table-body");
    assert.match(rows, /slow/);
    assert.doesNotMatch(rows, /fast/);
  }));

test("a hostile span's name stays text", () =>
  withViewer(writePage("hostile-spans.hst"), "", async (viewer, page) => {
    const box = await page.getByRole("img", { name: /^Spans/ }).boundingBox();
    assert.ok(box);
    const shown = readFileSync(profilePath("hostile-name.txt"), "utf8");
    const tooltip = await viewer.tooltipAt([box.x + TRACK_HEIGHT, box.y + TRACK_HEIGHT / 2]);
    assert.ok(tooltip.includes(shown), tooltip);
  }));
