# Pages and completion are made from what the programs print for --help.
if meson.is_cross_build()
  warning('a cross build cannot run the programs, so it has no manual and no completion')
  subdir_done()
endif

# Meson itself needs Python.
generate = [find_program('python3'), files('generate.py')]

foreach page : ['gpuward.1', 'gpuward-top.1', 'gpuward-sim.1', 'gpuward-policy.5',
                'gpuward-daemon.8', 'gpuward-exporter.8', 'gpuward-runtime.8', 'gpuward-slurm.8',
                'nomad-device-gpuward.8']
  parts = page.split('.')
  custom_target(page, input: page + '.in', output: page,
    command: [generate, 'page', '@OUTPUT@', '@INPUT@', meson.project_version(),
              get_option('prefix') / get_option('bindir'), programs.get(parts[0], [])],
    install: true, install_dir: get_option('mandir') / 'man' + parts[1])
endforeach

completed = []
foreach name, program : programs
  completed += program
  # These two shells look for a file with the program's name.
  install_data('gpuward.bash', rename: name,
    install_dir: get_option('datadir') / 'bash-completion' / 'completions')
  install_data('gpuward.fish', rename: name + '.fish',
    install_dir: get_option('datadir') / 'fish' / 'vendor_completions.d')
endforeach

# Debian's zsh looks for site-functions only below /usr/local.
debian_package = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
install_data('gpuward.zsh', rename: '_gpuward',
  install_dir: get_option('datadir') / 'zsh' / (debian_package ? 'vendor-completions' : 'site-functions'))

executable('complete', '../src/complete/main.c', '../src/complete/offer.c', '../src/cli/local.c',
  custom_target('topics', output: 'topics.c', command: [generate, 'tables', '@OUTPUT@', completed]),
  dependencies: [host, wire, glib], install: true, install_dir: 'lib' / 'gpuward')
