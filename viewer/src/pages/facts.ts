// What the header says of a recording: how it was made, and what it missed.
import type { Profile } from "../data/profile";
import { marksMissingFrames, NONE } from "../data/stacks";
import { WaitKind } from "../data/waits";
import { formatStart } from "../ui/clock";
import { type Child, span, titled } from "../ui/dom";
import { formatCount, formatCounted, formatDuration, formatShare } from "../ui/format";

/** Shares of the samples, or of the CPU time, from which a shortfall is a warning. */
const LOST_WARNING = 0.01;
const TRUNCATED_WARNING = 0.05;
const UNCOVERED_WARNING = 0.1;

function fact(text: string, title: string, warning = false): HTMLElement {
  return titled(span(warning ? "fact warning" : "fact", text), title);
}

function sumWeights(profile: Profile): Record<"all" | "running" | "truncated", number> {
  const { stacks, samples } = profile;
  const isMark = profile.functions.map(marksMissingFrames);
  const cut = new Uint8Array(stacks.parent.length);
  stacks.parent.forEach((parent, stack) => {
    const func = stacks.func[stacks.firstLocation[stacks.frame[stack]]];
    cut[stack] = Number(isMark[func] || (parent !== NONE && cut[parent] === 1));
  });
  let [all, running, truncated] = [0, 0, 0];
  for (let i = 0; i < samples.weight.length; i++) {
    all += samples.weight[i];
    if (!samples.waiting[i]) running += samples.weight[i];
    if (cut[samples.stack[i]]) truncated += samples.weight[i];
  }
  return { all, running, truncated };
}

function shortfalls(profile: Profile): Child[] {
  const { info, periodMs } = profile;
  const { all, running, truncated } = sumWeights(profile);
  const uncoveredNs = Math.max(0, info.cpuNs - running * info.period);
  return [
    fact(
      `${formatCount(info.lost)} lost`,
      "Samples that were taken, but did not reach the profile",
      info.lost > all * LOST_WARNING,
    ),
    fact(
      `${formatShare(truncated, all)} truncated`,
      "Stacks that start with [truncated], short of their root, or may lack callers at a [gap]",
      truncated > all * TRUNCATED_WARNING,
    ),
    info.cpuNs > 0 &&
      periodMs > 0 &&
      fact(
        `${formatShare(uncoveredNs, info.cpuNs)} uncovered`,
        `The part of the target's ${formatDuration(info.cpuNs)} of CPU time that has no samples`,
        uncoveredNs > info.cpuNs * UNCOVERED_WARNING,
      ),
    profile.samples.waitKind.includes(WaitKind.blockedOrWoken) &&
      fact(
        "no wake-ups",
        "This source does not see them, so blocked includes the wait for a processor after one",
      ),
    !info.complete && fact("cut short", "The recording ended before it was finished", true),
    info.caveat !== "" && fact(info.caveat, info.caveat, true),
  ];
}

export function listFacts(profile: Profile): Child[] {
  const { source, rateHz, measure, durationNs } = profile.info;
  const threads = profile.threads.length;
  return [
    source !== "" && fact(source, "Where the samples came from"),
    measure !== "" && fact(measure, "What the samples count"),
    rateHz > 0 && fact(`${formatCount(rateHz)} Hz`, "The sampling rate"),
    profile.info.startUnixMs > 0 &&
      fact(formatStart(profile.info), "When it began, in your time zone"),
    durationNs > 0 && fact(formatDuration(durationNs), "The length of the recording"),
    threads > 1 && fact(formatCounted(threads, "thread"), "Threads that have samples"),
    ...shortfalls(profile),
  ];
}
