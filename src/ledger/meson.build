ledger_sources = files(
  'db.c',
  'effects.c',
  'entry.c',
  'history.c',
  'ledger.c',
  'marks.c',
  'salvage.c',
  'schema.c',
  'tickets.c',
)
ledger = declare_dependency(
  link_with: static_library('ledger', ledger_sources, dependencies: [core, sqlite]),
  dependencies: [core, sqlite])
