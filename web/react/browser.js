import { StrictMode, createElement } from "react";
import { hydrateRoot } from "react-dom/client";

import { Board } from "./board.js";

window.problems = [];
console.error = (...parts) => window.problems.push(parts.join(" "));
hydrateRoot(document.querySelector("main"), createElement(StrictMode, null, createElement(Board)), { onRecoverableError: console.error });
