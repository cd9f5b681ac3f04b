// benchmark FILE: prints, as JSON, how long the viewer takes to respond if the file is a page or
// an SVG, and otherwise how long speedscope does. bench/bench_viewer.py runs it.
import { extname } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { closeBrowser, LAPTOP, newPage } from "./browser";
import { loadInSpeedscope, startSpeedscope } from "./speedscope";
import { Viewer } from "./viewer";

const REPEATS = 5;
const SPEEDSCOPE_PATIENCE_MS = 120_000;

type Times = Record<string, number>;

/** From the next input event of that type until the frame that answers it has been drawn. */
async function timeResponse(page: Page, type: string, act: () => Promise<void>): Promise<number> {
  const watch = await page.evaluateHandle((eventType) => {
    const elapsed = new Promise<number>((resolve) => {
      const start = ({ timeStamp }: Event): void => {
        requestAnimationFrame(() =>
          setTimeout(() => {
            resolve(performance.now() - timeStamp);
          }),
        );
      };
      window.addEventListener(eventType, start, { capture: true, once: true });
    });
    return { elapsed };
  }, type);
  await act();
  return watch.evaluate(({ elapsed }) => elapsed);
}

async function median(measure: (turn: number) => Promise<number>): Promise<number> {
  const times = [];
  for (let turn = 0; turn < REPEATS; turn++) times.push(await measure(turn));
  return times.sort((a, b) => a - b)[REPEATS >> 1];
}

async function timeOpening(page: Page, open: () => Promise<void>): Promise<number> {
  const start = performance.now();
  await open();
  await new Viewer(page).settle();
  return performance.now() - start;
}

function timeKey(page: Page, key: string): Promise<number> {
  return timeResponse(page, "keydown", () => page.keyboard.press(key));
}

function timeZoom(
  viewer: Viewer,
  box: (turn: number) => Promise<[number, number]>,
): Promise<number> {
  const { page } = viewer;
  return median(async (turn) => {
    const [x, y] = await box(turn);
    // The clicks that begin it have their own frames, as they would under a hand.
    await page.mouse.click(x, y);
    await viewer.settle();
    await page.mouse.down({ clickCount: 2 });
    const time = await timeResponse(page, "dblclick", () => page.mouse.up({ clickCount: 2 }));
    if (!/zoom=|range=/.test(page.url())) throw new Error("the double click did not zoom");
    await viewer.back();
    return time;
  });
}

/** Of most of the recording, which is the slowest case. */
function timeRange(viewer: Viewer): Promise<number> {
  const { page } = viewer;
  return median(async (turn) => {
    await page.mouse.move(...(await viewer.track(0.2 + turn / 100, 0)));
    await page.mouse.down();
    await page.mouse.move(...(await viewer.track(0.95, 0)));
    await viewer.settle();
    const time = await timeResponse(page, "pointerup", () => page.mouse.up());
    if (!page.url().includes("range=")) throw new Error("the drag selected nothing");
    await viewer.back();
    return time;
  });
}

async function timeViewer(path: string): Promise<Times> {
  const page = await newPage();
  const viewer = new Viewer(page);
  const times: Times = {};
  times.open = await timeOpening(page, async () => {
    await page.goto(pathToFileURL(path).href);
    await page.locator(".summary").waitFor();
  });
  times["select a range, flame graph"] = await timeRange(viewer);
  times["zoom, flame graph"] = await timeZoom(viewer, (turn) => viewer.flameBox(0.01, 4 + turn));
  await viewer.press("Escape");
  times.invert = await timeKey(page, "i");
  times["select a range, inverted flame graph"] = await timeRange(viewer);
  await viewer.press("i");
  times["show the flame chart"] = await timeKey(page, "2");
  times["select a range, flame chart"] = await timeRange(viewer);
  times["zoom, flame chart"] = await median(() => timeKey(page, "w"));
  await viewer.press("Escape", "3");
  times["select a range, call tree"] = await timeRange(viewer);
  times["show the function table"] = await timeKey(page, "4");
  times["select a range, function table"] = await timeRange(viewer);
  await viewer.press("5");
  times["select a range, source"] = await timeRange(viewer);
  await viewer.press("1", "/");
  times.search = await timeKey(page, "7");
  await page.close();
  return times;
}

async function timeSvg(path: string): Promise<Times> {
  const page = await newPage();
  const times: Times = {};
  times.open = await median(async () => {
    await page.goto("about:blank");
    return timeOpening(page, async () => {
      await page.goto(pathToFileURL(path).href);
    });
  });
  await page.evaluate(() => (window.prompt = () => "7"));
  times["first search"] = await timeOpening(page, async () => {
    await page.keyboard.press("/");
    await page.locator("#clear").waitFor();
  });
  await page.keyboard.press("Escape");
  times.zoom = await median(async (turn) => {
    await page.keyboard.press("Escape");
    await page
      .locator(".box[tabindex]")
      .nth(4 + turn)
      .focus();
    await new Viewer(page).settle();
    return timeKey(page, "Enter");
  });
  await page.close();
  return times;
}

/** Gives no times if it crashes or outlasts our patience. Its sandwich view is its table. */
async function timeSpeedscope(path: string): Promise<Times> {
  const page = await newPage();
  page.setDefaultTimeout(SPEEDSCOPE_PATIENCE_MS);
  await startSpeedscope(page);
  const times: Times = {};
  try {
    times.open = await timeOpening(page, () => loadInSpeedscope(page, path));
  } catch (error) {
    if (/crashed|Timeout/.test(String(error))) return {};
    throw error;
  }
  await new Viewer(page).press("2");
  await page.mouse.move(LAPTOP.width / 2, LAPTOP.height / 2);
  times["zoom, flame graph"] = await median(() => timeKey(page, "+"));
  times["show the function table"] = await timeKey(page, "3");
  return times;
}

try {
  const path = process.argv[2];
  const timers: Partial<Record<string, typeof timeSvg>> = { ".html": timeViewer, ".svg": timeSvg };
  console.log(JSON.stringify(await (timers[extname(path)] ?? timeSpeedscope)(path)));
} finally {
  await closeBrowser();
}
