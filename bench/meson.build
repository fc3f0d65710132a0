executable('stopwatch', 'stopwatch.c')
