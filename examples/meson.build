run_example = find_program('../tests/support/run-example')
json_dep = dependency('nlohmann_json', required: false, disabler: true)

foreach source : run_command(list_files, meson.current_source_dir(), '*.cpp',
                             check: true).stdout().split()
    name = fs.stem(source)
    if (name.startswith('sample_') or name == 'self_test') and not is_linux
        continue
    endif
    needs_asio = name.contains('coroutine')
    if needs_asio and not (is_linux and meson.get_compiler('cpp').has_header('asio.hpp'))
        continue
    endif
    example = executable(name, source, override_options: needs_asio ? ['cpp_std=c++20'] : [],
                         dependencies: [program_dep, name.contains('benchmark') ? benchmark_dep : [],
                                        name.contains('json') ? json_dep : []],
                         export_dynamic: name == 'sample_self') # for dladdr
    if get_option('tests') and not meson.is_cross_build()
        test('example_' + name, run_example, args: example, timeout: 120)
    endif
endforeach
