usage_report = declare_dependency(
  link_with: static_library('usage', 'breakdown.c', 'calendar.c', 'date.c', dependencies: core),
  dependencies: core)

cli_sources += files('../cli/usage_view.c')
daemon_sources += files('../daemon/audit.c')
