// The flame graph that `hotstack export` writes as SVG.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { withFile } from "./browser";
import { profilePath, Report, sum, writeExport } from "./hotstack";

/** Null cancels the prompt. */
async function search(page: Page, answer: string | null): Promise<void> {
  await page.evaluate((text) => (window.prompt = () => text), answer);
  await page.keyboard.press("/");
}

function widthsOf(page: Page, selector: string): Promise<number[]> {
  return page
    .locator(selector)
    .evaluateAll((shapes) =>
      shapes.map((it) => Number(parseFloat(it.getAttribute("width") ?? "").toFixed(4))),
    );
}

test("the SVG zooms, and keeps a hostile name as text", () =>
  withFile(writeExport("hostile.hst", "svg", "svg"), "", async (page) => {
    const name = readFileSync(profilePath("hostile-name.txt"), "utf8");
    const box = page.locator(".box", { hasText: name });
    assert.ok(parseFloat((await box.getAttribute("width")) ?? "") < 90);
    await box.click();
    assert.equal(Math.round(parseFloat((await box.getAttribute("width")) ?? "")), 100);
    assert.ok(await page.locator(".box", { hasText: "run_climber" }).isHidden());
    assert.ok((await page.locator(".label").allTextContents()).includes(name));

    await page.evaluate(() => (window.prompt = () => "RUN_HASHER"));
    await page.locator("#search").click();
    await page.locator("#clear").waitFor();
    const report = new Report("hostile.hst");
    const share = (100 * report.row("run_hasher").total) / report.samples;
    const shown = parseFloat((await page.locator("#search").textContent()) ?? "");
    assert.ok(Math.abs(shown - share) < 0.06, `${shown}%, not ${share}%`);
  }));

test("an SVG of 20,000 boxes opens", () =>
  withFile(writeExport("wide.txt", "svg", "svg"), "", async (page) => {
    assert.equal(await page.title(), "Flame graph");
    assert.equal(await page.evaluate(() => document.querySelectorAll(".box").length), 20_002);
  }));

test("the SVG's matched share of 100,000 samples counts calls too narrow to draw", () =>
  withFile(writeExport("haystack.txt", "svg", "svg"), "", async (page) => {
    const shows = (text: string): Promise<void> =>
      page.locator("#search", { hasText: text }).waitFor();
    const focused = new Report("haystack.txt", "--focus", "needle*").samples;
    assert.deepEqual([focused, new Report("haystack.txt").samples], [10_200, 100_000]);
    assert.deepEqual(await widthsOf(page, ".merged"), [36.7]);
    await search(page, "needle");
    await shows("10.2% matched");
    assert.deepEqual(await widthsOf(page, ".part"), [6.9]);
    await search(page, null);
    assert.match((await page.locator("#search").textContent()) ?? "", /^10\.2% matched/);
    await search(page, "/^(STALK|main)$/i");
    await shows("100.0% matched");
    assert.equal(sum(await widthsOf(page, ".part")), 29.8);
    await search(page, "/(/");
    await shows("Bad pattern");
    await page.keyboard.press("Escape");
    assert.equal(await page.locator("#search").textContent(), "Search");
  }));

test("the SVG shows waiting, and its zoom has a sign, a reset and keys", () =>
  withFile(writeExport("timed.hst", "svg", "svg"), "", async (page) => {
    assert.deepEqual((await widthsOf(page, ".waiting")).sort(), [20, 20, 50, 70]);
    const solve = page.locator(".box", { hasText: "solve" });
    await solve.click();
    assert.equal(await page.locator("#zoomed").textContent(), "Zoomed to solve");
    await page.locator("#reset").click();
    assert.equal(await solve.getAttribute("width"), "20%");
    await solve.focus();
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    assert.equal(await page.locator("#zoomed").textContent(), "Zoomed to sleep");
    await page.keyboard.press("Escape");
    assert.ok(await page.locator("#reset").isHidden());
    assert.ok(await solve.isVisible());
  }));

test("a zoom of the SVG draws the calls that were too narrow, with exact counts", () =>
  withFile(writeExport("bush.txt", "svg", "svg"), "", async (page) => {
    const box = (title: string): Locator => page.locator(".box", { hasText: title });
    assert.equal(await page.locator(".box").count(), 83);
    await search(page, "/^twig35[0-9]$/");
    await page.locator("#search", { hasText: "0.2% matched" }).waitFor();
    assert.deepEqual(await widthsOf(page, ".part"), [0.2]);

    await box("branch7 (1,000 samples, 1.0%)").click();
    const twig = box("twig351 (24 samples, <0.1%)");
    await twig.waitFor();
    assert.equal(await page.locator(".box").count(), 83 + 3 * 50);
    const matched = (await widthsOf(page, ".match")).sort();
    assert.deepEqual(
      matched,
      [1.6, 2.4].flatMap((width) => Array<number>(5).fill(width)),
    );
    assert.match((await box("tip").first().getAttribute("fill")) ?? "", /^hsl/);

    await twig.click();
    assert.equal(await page.locator("#zoomed").textContent(), "Zoomed to twig351");
    assert.deepEqual(
      await page.locator(".label").allTextContents(),
      "all main branch7 twig351 leaf tip".split(" "),
    );
    const tip = await box("tip (24 samples").boundingBox();
    const height = await page.locator(":root").getAttribute("height");
    assert.ok(tip && tip.y + tip.height < Number(height));
    await page.locator("#reset").click();
    assert.equal(await page.locator(".box").count(), 83);
  }));
