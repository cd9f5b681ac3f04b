// Puts together the page of one recording.
import { type Profile, type Range } from "../data/profile";
import { FRAME_CHOICES, type FrameChoice } from "../data/scripts";
import { type Module, NONE } from "../data/stacks";
import { Analysis } from "../model/analysis";
import type { CallNode } from "../model/call-node";
import { reusingMemo } from "../model/memo";
import { ACTIVITIES, weighSelection } from "../model/selection";
import type { State } from "../model/state";
import { describeIds, groupTracks, hasJustThreads, type Track } from "../model/tracks";
import { reshape } from "../ui/actions";
import { formatTime } from "../ui/clock";
import type { Context, Part } from "../ui/context";
import { button, type Child, Choice, div, span, titled } from "../ui/dom";
import { formatCount, formatCounted, formatDuration, formatShare } from "../ui/format";
import { Palette } from "../ui/palette";
import { Store } from "../ui/store";
import { Theme } from "../ui/theme";
import { figures, functionHeading, Tooltip } from "../ui/tooltip";
import { CallTreeView } from "../views/call-tree";
import { FlameChart } from "../views/flame-chart";
import { FlameGraph, type FlameStyle } from "../views/flame-graph";
import { FunctionsView } from "../views/functions";
import { SourceView } from "../views/source";
import { Timeline } from "../views/timeline";
import { listFacts } from "./facts";
import type { Chip } from "./filters";
import { OWN_CODE_SHORTCUTS, SCRIPT_SHORTCUTS, TIMELINE_SHORTCUTS } from "./help";
import { seriesControl } from "./series";
import type { Page } from "./shell";

const ACTIVITY_NAMES = ["Running and waiting", "Running only", "Waiting only"];
const WAIT_KIND_NAMES = ["Blocked only", "Ready only"];
const FRAME_NAMES = ["Mixed frames", "Script frames", "Native frames", "All frames"];

export function profileContext(profile: Profile): Context {
  const { functions, threads, stacks, periodMs, info, hasWaiting } = profile;
  const store = new Store({ functions, threads: threads.length });
  const weigh = reusingMemo(weighSelection);
  return {
    store,
    analysis: new Analysis(
      functions,
      [stacks],
      store,
      (state) => weigh(profile, state.threads, state.range, state.activity),
      profile,
    ),
    theme: new Theme(store.redraw.bind(store)),
    tooltip: new Tooltip(),
    hasWaiting,
    formatWeight: (weight) =>
      periodMs ? formatDuration(weight * info.period) : formatCount(weight * (info.period || 1)),
  };
}

/** By the time that they ran in the whole recording, so that no selection changes a colour. */
function rankModules({ samples, stacks, functions }: Profile): Module[] {
  const byFrame = new Float64Array(stacks.firstLocation.length - 1);
  for (let i = 0; i < samples.stack.length; i++) {
    if (!samples.waiting[i]) byFrame[stacks.frame[samples.stack[i]]] += samples.weight[i];
  }
  const weights = new Map<Module, number>();
  byFrame.forEach((weight, frame) => {
    const { module } = functions[stacks.func[stacks.firstLocation[frame]]];
    weights.set(module, (weights.get(module) ?? 0) + weight);
  });
  return [...weights].sort((a, b) => b[1] - a[1]).map(([module]) => module);
}

/** The amount and the count of samples, where each is known. A period of 1 is a plain total. */
function wordWeight({ formatWeight }: Context, { info }: Profile, weight: number): string[] {
  const count = formatCounted(weight, "sample");
  if (!info.period) return [count];
  const amount = `${formatWeight(weight)} ${info.event}`.trim();
  return info.period === 1 ? [amount] : [amount, count];
}

function flameStyle(context: Context, profile: Profile, palette: Palette): FlameStyle {
  const { analysis } = context;
  const row = (label: string, weight: number): string[] => [
    label,
    formatShare(weight, analysis.total),
    ...wordWeight(context, profile, weight),
  ];
  const describe = (node: CallNode): Child[] => {
    const rows = [row("Total", node.total)];
    if (node.self > 0) rows.push(row("Self", node.self));
    if (node.second > 0) rows.push(row("Waiting", node.second));
    if (node.func === NONE) return [div("name", "All"), figures(rows)];
    rows.unshift(["On this path"]);
    const { self, total } = analysis.functionSums;
    if (total[node.func] !== node.total || self[node.func] !== node.self) {
      rows.push(["In all its calls"], row("Total", total[node.func]));
      if (self[node.func] > 0) rows.push(row("Self", self[node.func]));
    }
    return [...functionHeading(analysis.functions[node.func]), figures(rows)];
  };
  return {
    describe,
    colour: (node) => palette.colour(node.func),
    rootLabel: (root) => `All · ${wordWeight(context, profile, root.total)[0]}`,
  };
}

function formatRange({ info }: Profile, { from, to }: Range): string {
  const step = (to - from) / 50;
  return `${formatTime(info, from, step)} – ${formatTime(info, to, step)}`;
}

function describeThreads(
  processes: readonly Track[],
  threads: readonly number[],
): [kind: string, text: string] {
  const chosen = new Set(threads);
  const isChosen = (track: Track): boolean => track.threads.every((it) => chosen.has(it));
  const track = processes
    .flatMap((it) => [it, ...it.children])
    .find((it) => hasJustThreads(it, chosen));
  if (track) {
    const text = [track.name, describeIds(track)].filter(Boolean).join(" · ");
    return [track.kind === "process" ? "Process" : "Thread", text];
  }
  const singles = processes.flatMap((it) => (it.children.length > 0 ? it.children : [it]));
  return ["Threads", formatCount(singles.filter(isChosen).length)];
}

function listChips(
  store: Store,
  profile: Profile,
  processes: readonly Track[],
  { threads, range, window }: State,
): Chip[] {
  const chips: Chip[] = [];
  const add = (kind: string, text: string, removal: Partial<State>): void => {
    chips.push({ kind, text, remove: store.go.bind(store, removal) });
  };
  if (threads.length > 0) add(...describeThreads(processes, threads), { threads: [] });
  if (range) add("Time", formatRange(profile, range), { range: null });
  if (window) add("Timeline zoom", formatRange(profile, window), { window: null });
  return chips;
}

function activityControl(store: Store, { samples }: Profile): Part {
  const names = [...ACTIVITY_NAMES, ...(samples.waitKind.length > 0 ? WAIT_KIND_NAMES : [])];
  const choice = new Choice("Which samples count", (index) => {
    store.go({ activity: ACTIVITIES[index] });
  });
  return {
    element: choice.element,
    render: () => {
      choice.show(names, ACTIVITIES.indexOf(store.state.activity));
    },
  };
}

function framesControl(store: Store, usual: FrameChoice): Part & { step: () => void } {
  const current = (): number => FRAME_CHOICES.indexOf(store.state.frames ?? usual);
  // The selected function may not be among the new frames.
  const choose = (index: number): void => {
    reshape(store, { frames: FRAME_CHOICES[index], func: NONE });
  };
  const choice = new Choice("Which frames are shown", choose);
  return {
    element: titled(choice.element, "Mixed frames are all but the interpreter's own (m)"),
    render: () => {
      choice.show(FRAME_NAMES, current());
    },
    step: () => {
      choose((current() + 1) % FRAME_CHOICES.length);
    },
  };
}

function ownCodeControl({ store, analysis }: Context, usual: boolean): Part {
  const isOn = (): boolean => store.state.mine ?? usual;
  const title = "Give the time of libraries and the kernel to their callers in your code (o)";
  const element = button("My code", title, () => {
    reshape(store, { mine: isOn() === usual ? !usual : null });
    const { func } = store.state;
    if (func !== NONE && analysis.functionSums.total[func] === 0) store.adjust({ func: NONE });
  });
  return {
    element,
    render: () => {
      element.ariaPressed = String(isOn());
    },
  };
}

function describeFunction(context: Context, profile: Profile, func: number): Child[] {
  const { analysis } = context;
  const figure = (label: string, weight: number): Child => {
    const words = wordWeight(context, profile, weight).join(", ");
    const text = weight > 0 ? `${formatShare(weight, analysis.total)} (${words})` : "none";
    return span("", span("muted", label), " ", text);
  };
  const waiting = analysis.secondFunctionSums?.total[func] ?? 0;
  return [
    figure("Self", analysis.functionSums.self[func]),
    figure("Total", analysis.functionSums.total[func]),
    waiting > 0 && figure("Waiting", waiting),
  ];
}

export function profilePage(context: Context, profile: Profile): Page {
  const { store, analysis, theme } = context;
  const palette = new Palette(profile.functions, theme, rankModules(profile));
  const whole = profile.threads.reduce((sum, { weight }) => sum + weight, 0);
  const processes = groupTracks(profile);
  const timeline =
    profile.info.timed && whole > 0 ? new Timeline(context, profile, processes) : null;
  const frames = profile.scripts && framesControl(store, profile.scripts.usual);
  const own = profile.own && ownCodeControl(context, profile.own.usual);
  return {
    title: profile.info.title,
    facts: listFacts(profile),
    filters: profile.info.filters,
    // To find the only one would tell nothing.
    processes: processes.length > 1 ? processes : [],
    overview: timeline,
    views: [
      new FlameGraph(context, flameStyle(context, profile, palette)),
      ...(timeline ? [new FlameChart(context, profile, palette)] : []),
      new CallTreeView(context, palette),
      new FunctionsView(context, palette),
      new SourceView(context, profile, palette),
    ],
    controls: [
      ...(profile.info.series.length > 1 ? [seriesControl(profile.info)] : []),
      ...(own ? [own] : []),
      ...(frames ? [frames] : []),
      ...(profile.hasWaiting ? [activityControl(store, profile)] : []),
    ],
    keys: new Map([
      ["[", () => timeline?.stepTrack(-1)],
      ["]", () => timeline?.stepTrack(1)],
      ["o", () => own?.element.click()],
      ["m", () => frames?.step()],
    ]),
    shortcuts: {
      ...(timeline && TIMELINE_SHORTCUTS),
      ...(own && OWN_CODE_SHORTCUTS),
      ...(frames && SCRIPT_SHORTCUTS),
    },
    chips: (state) => listChips(store, profile, processes, state),
    summary: () => {
      const part = analysis.total < whole ? [`${formatShare(analysis.total, whole)} of all`] : [];
      return [...wordWeight(context, profile, analysis.total), ...part].join(" · ");
    },
    describeFunction: (func) => describeFunction(context, profile, func),
  };
}
