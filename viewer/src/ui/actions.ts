// Changes of state that several controls make. A node's key holds only while the tree keeps its
// shape, so whatever reshapes the tree forgets the keys.
import { NONE } from "../data/stacks";
import type { CallNode } from "../model/call-node";
import type { State } from "../model/state";
import { isAllowed, type Transform } from "../model/transforms";
import type { Context } from "./context";
import type { Store } from "./store";

export function reshape(store: Store, change: Partial<State>): void {
  store.go({ ...change, zoom: null, node: null });
}

export function transformSelected({ store, analysis }: Context, kind: Transform["kind"]): void {
  const { func, transforms } = store.state;
  if (func === NONE || !isAllowed({ kind, func }, analysis.functions)) return;
  if (transforms.some((old) => old.kind === kind && old.func === func)) return;
  reshape(store, {
    transforms: [...transforms, { kind, func }],
    func: kind === "focus" ? func : NONE,
  });
}

export function selectNode(store: Store, node: CallNode | null): void {
  store.adjust({ func: node?.func ?? NONE, node: node?.key ?? null });
}

export function selectFunction(store: Store, func: number): void {
  store.adjust({ func, node: null });
}
