# Clients start no daemon on demand once systemd has the unit, so it gets there only if asked.
aside = get_option('datadir') / 'gpuward' / 'systemd'
unit_directory = get_option('systemd-unit-dir')
sysusers_directory = get_option('sysusers-dir')

foreach unit : ['gpuward.service', 'gpuward-exporter.service']
  configure_file(input: unit + '.in', output: unit,
    configuration: {'bindir': (get_option('prefix') / get_option('bindir')).replace('%', '%%')},
    install: true, install_dir: unit_directory == '' ? aside : unit_directory)
endforeach
install_data('sysusers.conf', rename: 'gpuward.conf',
  install_dir: sysusers_directory == '' ? aside : sysusers_directory)
