import { createElement } from "react";
import { renderToString } from "react-dom/server";

import { Board } from "./board.js";

process.stdout.write(renderToString(createElement(Board)));
