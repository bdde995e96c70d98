const EXPORT_SECTION = 7;
const CODE_SECTION = 10;
const UNREACHABLE = 0x00;
const NOP = 0x01;

/** A copy of a WebAssembly module in which the exported function `name` traps. */
export function withTrap(original, name) {
  const bytes = Buffer.from(original);
  let at = 8;
  const unsigned = () => {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      value |= (bytes[at] & 0x7f) << shift;
      if (bytes[at++] < 0x80) return value;
    }
  };
  const skipSized = () => {
    const size = unsigned();
    at += size;
  };
  const enterSection = (id) => {
    while (bytes[at++] !== id) skipSized();
    const size = unsigned();
    return at + size;
  };

  const afterExports = enterSection(EXPORT_SECTION);
  const label = Buffer.from([name.length, ...Buffer.from(name), 0]);
  at = bytes.indexOf(label, at) + label.length;
  const index = unsigned() - WebAssembly.Module.imports(new WebAssembly.Module(original)).length;

  at = afterExports;
  enterSection(CODE_SECTION);
  unsigned();
  for (let skipped = 0; skipped < index; skipped++) skipSized();
  const size = unsigned();
  // The body becomes: no locals, nops, a trap, and its own last byte, the `end`.
  bytes.fill(NOP, at, at + size - 2);
  bytes[at] = 0;
  bytes[at + size - 2] = UNREACHABLE;
  return bytes;
}
