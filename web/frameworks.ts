// A view is, by its declared type, what React and Svelte ask for.

import { useSyncExternalStore } from "react";
import type { Readable } from "svelte/store";
import { connect, type Snapshot } from "/live/client.js";

type Issue = { id: number; title: string };

const board = connect("/live/").view<Issue>("Board", { project: 7 });

export const store: Readable<Snapshot<Issue>> = board;

export function useTitles(): string[] {
  const { rows } = useSyncExternalStore(board.subscribe, board.getSnapshot, board.getServerSnapshot);
  // @ts-expect-error: a snapshot cannot be changed
  rows.pop();
  return rows.map((issue) => issue.title);
}
