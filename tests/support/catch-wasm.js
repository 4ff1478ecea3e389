// Imported before the gateway, to get at the memory of the wasm that it instantiates.

let memory;
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...args) {
    super(...args);
    memory = this.exports.memory;
  }
};

export const wasmBytes = () => memory.buffer.byteLength;
