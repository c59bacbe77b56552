import { render } from "preact";
import init from "../generated/sayso_web";
import { Device, NO_STORAGE } from "./device";
import { App } from "./ui/App";
import { Empty } from "./ui/parts";
import { sentence } from "./ui/words";
import "./style/base.css";
import "./style/lists.css";
import "./style/confirm.css";
import "./style/sessions.css";

async function start(): Promise<Device> {
  // A static host may send no header against framing.
  if (window.top !== window) {
    throw new Error("Another page has framed this one. Open sayso in a tab of its own.");
  }
  if (!isSecureContext) {
    throw new Error("Passkeys need an https address. `sayso setup web` on the host gets you one.");
  }
  if (!("WebAssembly" in window)) {
    throw new Error("WebAssembly is off, as in Lockdown Mode. Allow it for this page, and reload.");
  }
  await init().catch((cause: unknown) => {
    throw new Error("The app did not load in full. Check the network, and reload.", { cause });
  });
  return Device.open().catch((cause: unknown) => {
    // The core's errors are plain ones, and name their cause.
    const fromCore = cause instanceof Error && cause.name === "Error";
    throw fromCore ? cause : new Error(NO_STORAGE, { cause });
  });
}

const root = document.getElementById("app") ?? document.body;
start().then(
  (device) => render(<App device={device} />, root),
  (error) =>
    render(
      <main>
        <Empty icon="warning" title="sayso cannot start" top text={sentence(error)}>
          <button onClick={() => location.reload()}>Reload</button>
        </Empty>
      </main>,
      root,
    ),
);
