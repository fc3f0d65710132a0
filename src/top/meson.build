top_sources = files('main.c')
top_libraries = []
