/** The backend, the download and the speed. */

import type { ActwiseChat, Transfer } from "actwise";
import { find } from "./page.js";

const files = new Map<string, Transfer>();

export function countDownload(file: string, progress: Transfer): void {
  // A second engine starts the count again.
  const earlier = files.get(file);
  if (file === "engine" && earlier && progress.loaded < earlier.loaded) files.set("cpu", earlier);
  files.set(file, progress);
  const megabytes = (cached: boolean) =>
    [...files.values()].reduce((sum, file) => sum + (file.cached === cached ? file.loaded : 0), 0) /
    1e6;
  find("#download").textContent = `${megabytes(false).toFixed(1)} MB`;
  find("#download-detail").textContent = megabytes(true)
    ? `and ${megabytes(true).toFixed(1)} MB from this device`
    : "";
}

export function setUpMeter(chat: ActwiseChat): void {
  const showBackend = () => {
    const { engine } = chat;
    const names = { webgpu: "WebGPU", cpu: "the CPU" };
    find("#backend").textContent = engine ? names[engine.backend] : "nothing yet";
    find("#backend-detail").textContent = engine?.backendReason ?? "";
  };
  chat.addEventListener("actwise-progress", ({ detail }) => countDownload(detail.file, detail));
  chat.addEventListener("actwise-ready", showBackend);
  chat.addEventListener("actwise-error", showBackend);
  chat.addEventListener("actwise-suggestions", ({ detail }) => {
    find("#speed").textContent = `${(detail.milliseconds / 1000).toFixed(1)} s`;
    showBackend();
  });
}
