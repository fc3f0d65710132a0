executable('stopwatch', 'stopwatch.c')
executable('decision', 'decision.c', dependencies: [core, glib])
executable('floor', 'floor.c')
