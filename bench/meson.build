executable('stopwatch', 'stopwatch.c')
executable('decision', 'decision.c', dependencies: core)
executable('floor', 'floor.c')
