// A client with the types of `freshet types` checks names and parameters, and knows the rows.

import { connect } from "/live/client.js";

interface Queries {
  Board: { params: { project: number; tag?: string }; row: { id: number; title: string } };
  Total: { params: {}; row: { n: number } };
}

const live = connect<Queries>("/live/");

export const title: string = live.view("Board", { project: 7 }).getSnapshot().rows[0].title;
export const total: number = live.view("Total").getSnapshot().rows[0].n;
live.movable("Board", { project: 7 }).setParams({ project: 8, tag: "bug" });
live.write(() => fetch("/"), { Board: (rows, { project }) => [...rows, { id: project, title: "" }] });

// @ts-expect-error: no such query
live.view("Bored", { project: 7 });
// @ts-expect-error: a parameter is missing
live.view("Board");
// @ts-expect-error: it is a number
live.view("Board", { project: "7" });
// @ts-expect-error: no such parameter
live.view("Total", { project: 7 });
// @ts-expect-error: the row lacks its title
live.write(() => fetch("/"), { Board: (rows) => [...rows, { id: 1 }] });
