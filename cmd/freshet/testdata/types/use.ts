// The client takes what freshet types writes.

import { connect } from "/live/client.js";
import type { Queries } from "./queries";

const live = connect<Queries>("/live/");

export const tags: (string | null)[] = live.view("Nested").getSnapshot().rows.flatMap(({ posts }) => posts.flatMap((post) => post.tags));
live.view("Lists", { ids: [1], names: "Ann", bios: [], photo: new Uint8Array() });
live.view("Echo", { anything: 1, count: 2 });

// @ts-expect-error: it is left out
live.view("Remove", { id: 1 });
// @ts-expect-error: an id is a number
live.view("Post", { id: "1" });
// @ts-expect-error: it takes no parameters
live.view("Totals", { id: 1 });
// @ts-expect-error: a post may have no editor
export const editor: string = live.view("OuterJoins").getSnapshot().rows[0].editor;
