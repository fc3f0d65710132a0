# The targets find little without the sanitizers, so other builds leave them out.
fuzz_sources = files(
  'files.c',
  'fuzz.c',
  'mps.c',
  'plugin.c',
  'procfs.c',
  'protocol.c',
  'seams.c',
  'specs.c',
  'values.c',
  '../unit/fixtures.c',
  '../../src/daemon/connection.c',
  '../../src/nomad/config.c',
  '../../src/nomad/grpc.c',
)
fuzz_needs = [oci, slurm, nomad_job, usage_report, plugin_libraries, glib]
fuzz_seams = []
foreach name : ['dir_list', 'fd_read_all', 'fd_read_some', 'file_load', 'file_read',
                'g_spawn_async_with_fds', 'g_usleep', 'syscall', 'waitpid']
  fuzz_seams += '-Wl,--wrap=' + name
endforeach

fuzz_sanitized = get_option('b_sanitize').contains('address')
test_fuzz = executable('test-fuzz', 'test_fuzz.c', fuzz_sources,
  dependencies: fuzz_needs, link_args: fuzz_seams, build_by_default: fuzz_sanitized)
if fuzz_sanitized
  test('fuzz', test_fuzz,
    env: {'G_TEST_SRCDIR': meson.current_source_dir(), 'G_SLICE': 'always-malloc'},
    protocol: 'tap', timeout: 300)
endif

# scripts/fuzz builds this one, with clang.
executable('libfuzzer', 'libfuzzer.c', fuzz_sources,
  dependencies: fuzz_needs, link_args: [fuzz_seams, '-fsanitize=fuzzer'], build_by_default: false)
