foreach name : ['base', 'core', 'ledger']
  test(name,
    executable('test-' + name, 'unit' / 'test_' + name + '.c', 'unit' / 'fixtures.c',
      dependencies: [core, ledger]),
    env: {'G_TEST_SRCDIR': meson.current_source_dir() / 'unit', 'G_SLICE': 'always-malloc'},
    protocol: 'tap')
endforeach
