exporter_sources = files('main.c')
exporter_libraries = []
