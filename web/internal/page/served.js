// The entry point of the page under "simulate serve".

import { startApp } from "./app.js";
import { sendHTTPRequest } from "./engine.js";

startApp(async () => sendHTTPRequest);
