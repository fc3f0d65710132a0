top_sources = files(
  'canvas.c',
  'feed.c',
  'grid.c',
  'history.c',
  'keys.c',
  'main.c',
  'panel.c',
  'plot.c',
  'row.c',
  'scene.c',
  'screen.c',
  'sheet_gpus.c',
  'sheet_leases.c',
  'sheet_pages.c',
  'sheet_troubles.c',
  'top.c',
)
top_libraries = [dependency('ncursesw', include_type: 'system')]
