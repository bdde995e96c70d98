// Whatever a developer's shell says, no run of a test or a benchmark goes to LangSmith.
for (const name of Object.keys(process.env)) {
  if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];
}
