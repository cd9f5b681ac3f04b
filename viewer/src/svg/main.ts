// Zoom and search for the flame graph that src/formats/svg/export.c writes. The picture is complete
// without this script. Its shapes are placed in percent, and its boxes come in preorder. A zoom
// adds boxes for the calls that were too narrow to have one.
import { unpack } from "../data/payload";
import { readPattern } from "../model/pattern";
import { formatShare } from "../ui/format";
import { type Area, Calls, type Found } from "./calls";

interface Shape {
  readonly element: SVGElement;
  readonly left: number;
  readonly width: number;
  readonly top: number;
  /** Of a box. For those in the file, it is known once the calls are unpacked. */
  call?: number;
}

const NAMESPACE = "http://www.w3.org/2000/svg";
/** In percent: edges this close are one edge, rounded twice. */
const TOLERANCE = 1e-5;
const MIN_LABEL_PERCENT = 2;
const ROW_HEIGHT = 18;
const WAITING_HEIGHT = 14;
const MARGIN = 8;
const ZOOMED_BOXES_ACROSS = 1000;
/** The part of the whole below which the file's rounded edges would show. */
const FINEST_PART = 1e-6;
const MAX_ZOOM_NAME_LENGTH = 40;

function readShapes(selector: string): Shape[] {
  return Array.from(document.querySelectorAll<SVGElement>(selector), (element) => {
    const [left, width, top] = ["x", "width", "y"].map((name) =>
      parseFloat(element.getAttribute(name) ?? ""),
    );
    return { element, left, width, top };
  });
}

const boxes = readShapes(".box");
const [root] = boxes;
const others = readShapes(".waiting, .merged");
const picture = document.documentElement;
const ownHeight = Number(picture.getAttribute("height"));
/** What the zoom and the search have added to the file's shapes. */
let added: Shape[] = [];
let unpacking: Promise<Calls> | undefined;
let found: Found | null = null;
let zoomed = root;
let searched = "";

/** The root always has one, which serves as a pattern. */
const firstLabel = document.querySelector(".label");

/** A title is "name (1,234 samples, ...)", and a unit may have parentheses of its own. */
function nameOf({ element }: Shape): string {
  return /^(.*) \([<\d]/s.exec(element.textContent)?.[1] ?? "";
}

function addLabel(box: Shape): void {
  const label = firstLabel?.cloneNode(true);
  if (!(label instanceof Element) || !label.firstChild) return;
  for (const key of ["x", "y", "width"])
    label.setAttribute(key, box.element.getAttribute(key) ?? "");
  label.firstChild.textContent = nameOf(box);
  picture.append(label);
}

/** Gives the share of the picture that it then takes, in percent. */
function place({ element, left, width }: Shape): number {
  const scale = 100 / zoomed.width;
  const from = Math.max(left, zoomed.left);
  const shown = Math.min(left + width, zoomed.left + zoomed.width) - from;
  element.style.display = shown > TOLERANCE ? "" : "none";
  if (shown <= TOLERANCE) return 0;
  element.setAttribute("x", `${(from - zoomed.left) * scale}%`);
  element.setAttribute("width", `${shown * scale}%`);
  return shown * scale;
}

/** Tab stops at the boxes that have labels. */
function offerToKeys({ element }: Shape, isOffered: boolean): void {
  if (isOffered) element.setAttribute("tabindex", "0");
  else element.removeAttribute("tabindex");
}

function placeAll(): void {
  for (const label of document.querySelectorAll(".label")) label.remove();
  for (const shape of [...boxes, ...others, ...added]) {
    const isWide = place(shape) >= MIN_LABEL_PERCENT;
    if (!shape.element.classList.contains("box")) continue;
    if (isWide) addLabel(shape);
    offerToKeys(shape, isWide);
    shape.element.classList.toggle("above", isWide && shape.top < zoomed.top);
  }
}

/** Opening the picture does not wait for this. */
function unpackCalls(): Promise<Calls> {
  unpacking ??= unpack(document.getElementById("calls")?.textContent ?? "").then((payload) => {
    const calls = new Calls(payload);
    boxes.forEach((box, i) => (box.call = calls.drawn[i]));
    return calls;
  });
  return unpacking;
}

function addShape(kind: string, calls: Calls, { depth, start, weight }: Area): Shape {
  const element = document.createElementNS(NAMESPACE, "rect");
  const [left, width] = [start, weight].map((amount) => (100 * amount) / calls.header.whole);
  const shape = { element, left, width, top: root.top + depth * ROW_HEIGHT };
  element.setAttribute("class", kind);
  element.setAttribute("y", String(shape.top));
  element.setAttribute("height", String(kind === "waiting" ? WAITING_HEIGHT : ROW_HEIGHT - 1));
  picture.append(element);
  added.push(shape);
  return shape;
}

/** It covers a part of one of the file's merged boxes, or lies below one. */
function addArea(calls: Calls, area: Area): void {
  const { call, start, weight, waiting } = area;
  const shape = addShape(call === undefined ? "merged" : "box", calls, area);
  if (call !== undefined) {
    shape.call = call;
    shape.element.setAttribute("fill", calls.colour(call));
    const title = shape.element.appendChild(document.createElementNS(NAMESPACE, "title"));
    title.textContent = calls.title(call);
    actions.set(shape.element, zoomTo.bind(null, shape));
  }
  if (waiting)
    addShape("waiting", calls, { ...area, start: start + weight - waiting, weight: waiting });
}

function addDetail(calls: Calls): void {
  const { whole, maxUndrawn } = calls.header;
  const top = zoomed.call ?? 0;
  const finer = Math.max(calls.weights[top] / ZOOMED_BOXES_ACROSS, whole * FINEST_PART);
  const limit = zoomed === root ? maxUndrawn : Math.min(maxUndrawn, finer);
  const focused = added.find(({ element }) => element === document.activeElement)?.call;
  for (const { element } of added) element.remove();
  added = [];
  for (const area of calls.layOut(top, limit, found)) {
    const isNew =
      area.call === undefined
        ? limit < maxUndrawn && area.weight > limit
        : area.call > 0 && area.weight <= maxUndrawn;
    if (isNew) addArea(calls, area);
    if (area.matched) addShape("match part", calls, { ...area, weight: area.matched });
  }
  for (const { element, call } of [...boxes, ...added])
    if (call !== undefined) element.classList.toggle("match", found?.isMatch[call] === 1);
  const bottom = added.reduce((most, shape) => Math.max(most, shape.top + ROW_HEIGHT + MARGIN), 0);
  picture.setAttribute("height", String(Math.max(ownHeight, bottom)));
  placeAll();
  if (focused) added.find(({ call }) => call === focused)?.element.focus();
}

function zoomTo(target: Shape): void {
  if (target.width === 0) return;
  zoomed = target;
  placeAll();
  const name = nameOf(target).slice(0, MAX_ZOOM_NAME_LENGTH);
  show(zoomNote, target !== root && `Zoomed to ${name}`);
  show(resetLink, target !== root && "Reset zoom");
  void unpackCalls().then(addDetail);
}

async function search(text: string): Promise<void> {
  const pattern = readPattern(text);
  searched = text;
  const calls = await unpackCalls();
  if (searched !== text) return;
  found = pattern && pattern.kind !== "invalid" ? calls.search(pattern.test) : null;
  addDetail(calls);
  const share = found?.weights[0]
    ? `${formatShare(found.weights[0], calls.header.whole)} matched`
    : "No name matches";
  const result = pattern?.kind === "invalid" ? pattern.reason : share;
  show(searchLink, pattern ? `${result} · Search` : "Search");
  show(clearLink, pattern !== null && "Clear");
}

function askForSearch(): void {
  const text = prompt(
    "Highlight the names that hold this text, or match this /pattern/:",
    searched,
  );
  if (text !== null) void search(text);
}

const actions = new WeakMap<EventTarget, () => void>(
  boxes.map((box) => [box.element, zoomTo.bind(null, box)]),
);

function addControl(id: string, action?: () => void): SVGElement {
  const control = document.createElementNS(NAMESPACE, "tspan");
  control.id = id;
  control.setAttribute("dx", "14");
  control.setAttribute("class", action ? "link" : "note");
  control.style.display = "none";
  if (action) {
    control.setAttribute("tabindex", "0");
    control.setAttribute("role", "button");
    actions.set(control, action);
  }
  document.getElementById("controls")?.append(control);
  return control;
}

function show(control: SVGElement, text: string | false): void {
  control.textContent = text || "";
  control.style.display = text ? "" : "none";
}

const zoomNote = addControl("zoomed");
const resetLink = addControl("reset", zoomTo.bind(null, root));
const searchLink = addControl("search", askForSearch);
const clearLink = addControl("clear", () => void search(""));
show(searchLink, "Search");
for (const box of boxes) offerToKeys(box, box.width >= MIN_LABEL_PERCENT);

document.addEventListener("click", ({ target }) => actions.get(target ?? document)?.());
document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey } = event;
  if (key === "Escape" && zoomed !== root) zoomTo(root);
  else if (key === "Escape") void search("");
  else if (key === (ctrlKey || metaKey ? "f" : "/")) askForSearch();
  else if ((key === "Enter" || key === " ") && target && actions.has(target))
    actions.get(target)?.();
  else return;
  event.preventDefault();
});
