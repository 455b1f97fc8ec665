project('pmc', 'cpp', license: 'MIT', meson_version: '>=0.63',
        version: run_command('tools/version.py', check: true).stdout().strip(),
        default_options: ['cpp_std=c++17', 'warning_level=2', 'optimization=2', 'debug=false',
                          'default_library=static'])
fs = import('fs')
is_top_level = not meson.is_subproject()

pmc_dep = declare_dependency(
    include_directories: include_directories('include', is_system: not is_top_level),
    dependencies: dependency('threads'))
meson.override_dependency('pmc', pmc_dep)

# Otherwise it is built only if something links it.
installs_library = is_top_level and get_option('compiled')
pmc_library = library('pmc-compiled', 'src/pmc.cpp', dependencies: pmc_dep,
                      cpp_args: '-DPMC_COMPILED', gnu_symbol_visibility: 'inlineshidden',
                      soversion: meson.project_version(),
                      build_by_default: installs_library, install: installs_library)
pmc_compiled_dep = declare_dependency(link_with: pmc_library, compile_args: '-DPMC_COMPILED',
                                      dependencies: pmc_dep)
meson.override_dependency('pmc-compiled', pmc_compiled_dep)

if not is_top_level
    subdir_done()
endif

subdir('cmake')
install_subdir('include/pmc', install_dir: get_option('includedir'))
install_data('src/pmc.cpp', install_dir: get_option('datadir') / 'pmc')
install_data('LICENSE', install_dir: get_option('datadir') / 'licenses/pmc')

if not (get_option('tests') or get_option('examples') or get_option('bench'))
    subdir_done()
endif

cpp = meson.get_compiler('cpp')
is_linux = host_machine.system() == 'linux'
benchmark_dep = dependency('benchmark', required: false, disabler: true)
# Meson has no globs. After adding a file, run `meson setup --reconfigure`.
list_files = find_program('tools/list-files')
# One translation unit for each program, so that the headers are parsed once.
unity = ['unity=on', 'unity_size=1000']

# pmc's own programs take the library's object file. Those that include private headers must share
# its hidden variables, which a shared library would keep to itself.
pmc_static = static_library('pmc-static', objects: pmc_library.extract_all_objects(recursive: false))
program_dep = declare_dependency(
    link_with: pmc_static, dependencies: pmc_dep,
    compile_args: ['-DPMC_COMPILED', cpp.get_supported_arguments('-Wconversion', '-fvisibility=hidden')])

if get_option('tests') and is_linux
    subdir('tests')
endif
if get_option('examples')
    subdir('examples')
endif
if get_option('bench') and is_linux
    subdir('bench')
endif
