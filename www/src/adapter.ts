/** Deciding whether WebGPU can be used, before its larger build is fetched. */

/** Says why WebGPU cannot be used, or nothing if it can. */
export async function webgpuObstacle(allowSoftware = false): Promise<string | undefined> {
  // The same request that the engine makes, so that both see the same adapter.
  const gpu: GPU | undefined = navigator.gpu;
  if (!gpu) return "this browser has no WebGPU";
  const adapter = await gpu
    .requestAdapter({ powerPreference: "high-performance" })
    .catch(() => null);
  if (!adapter) return "WebGPU found no adapter";
  const { isFallbackAdapter, architecture, description } = adapter.info;
  const software =
    isFallbackAdapter || /swiftshader|llvmpipe|warp|software/i.test(architecture + description);
  if (software && !allowSoftware) return "the only WebGPU adapter is a software one";
  // Burn's WebGPU runtime panics without it.
  if (!adapter.features.has("timestamp-query")) return "the WebGPU adapter lacks timestamp-query";
  return undefined;
}
