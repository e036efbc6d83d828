// Counting what the worker asks of WebGPU, which needs no real GPU.

import { workerAfter } from "./harness.js";

function count() {
  self.counts = { dispatches: 0, reads: 0, bytesRead: 0, shaders: 0 };
  const watch = ({ prototype }, name, note) => {
    const own = prototype[name];
    prototype[name] = function (...args) {
      note.apply(this, args);
      return own.apply(this, args);
    };
  };
  watch(GPUComputePassEncoder, "dispatchWorkgroups", () => counts.dispatches++);
  watch(GPUDevice, "createComputePipeline", () => counts.shaders++);
  watch(GPUBuffer, "mapAsync", () => counts.reads++);
  watch(GPUCommandEncoder, "copyBufferToBuffer", (_from, _start, to, _at, size) => {
    if (to.usage & GPUBufferUsage.MAP_READ) counts.bytesRead += size;
  });
}

/** For `files`. */
export const counting = () => workerAfter(`(${count})()`);

/** What `work` adds to each count. */
export async function counted(page, work) {
  const now = () => page.workers()[0].evaluate(() => counts);
  const before = await now();
  await work();
  return Object.fromEntries(
    Object.entries(await now()).map(([name, count]) => [name, count - before[name]]),
  );
}
