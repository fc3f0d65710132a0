top_sources = files(
  'canvas.c',
  'chart.c',
  'feed.c',
  'history.c',
  'keys.c',
  'main.c',
  'panel.c',
  'row.c',
  'scene.c',
  'screen.c',
  'sheet_gpus.c',
  'sheet_leases.c',
  'sheet_pages.c',
  'sheet_troubles.c',
  'table.c',
  'top.c',
)
top_libraries = [dependency('ncursesw', include_type: 'system')]
