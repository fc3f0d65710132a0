exporter_sources = files(
  'accounts.c',
  'connections.c',
  'main.c',
  'metrics.c',
  'page.c',
  'scrapes.c',
)
exporter_libraries = [dependency('libevent_core', version: '>= 2.1'), dependency('libevent_extra')]
