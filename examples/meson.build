run_example = find_program('../tests/support/run-example')
json_dep = dependency('nlohmann_json', required: false, disabler: true)

foreach source : run_command(list_files, meson.current_source_dir(), '*.cpp',
                             check: true).stdout().split()
    name = fs.stem(source)
    if (name.startswith('sample_') or name == 'self_test') and not is_linux
        continue
    endif
    example = executable(name, source,
                         dependencies: [program_dep, name.contains('benchmark') ? benchmark_dep : [],
                                        name.contains('json') ? json_dep : []],
                         export_dynamic: name == 'sample_self') # for dladdr
    if get_option('tests') and not meson.is_cross_build()
        test('example_' + name, run_example, args: example, timeout: 120)
    endif
endforeach
