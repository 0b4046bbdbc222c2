// A page that is rendered on a server and then in the browser, for the tests in e2e/browser.

import { createElement, useSyncExternalStore } from "react";

import { connect } from "../../ivm/live/client/api.js";

const live = connect("/live/");

export function Board() {
  const board = live.view("Board", { project: 1 });
  const { rows, status } = useSyncExternalStore(board.subscribe, board.getSnapshot, board.getServerSnapshot);
  return createElement("ul", { className: status }, rows.map((row) => createElement("li", { key: row.id }, row.title)));
}
