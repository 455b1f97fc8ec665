project('pmc', 'cpp', version: '0.1.0', license: 'MIT', meson_version: '>=0.63',
        default_options: ['cpp_std=c++17', 'warning_level=2', 'optimization=2', 'debug=false'])

pmc_dep = declare_dependency(
    include_directories: include_directories('include', is_system: meson.is_subproject()),
    dependencies: dependency('threads'))
meson.override_dependency('pmc', pmc_dep)

if meson.is_subproject()
    subdir_done()
endif

subdir('cmake')
install_subdir('include/pmc', install_dir: get_option('includedir'))
install_data('LICENSE', install_dir: get_option('datadir') / 'licenses/pmc')

if not (get_option('tests') or get_option('examples') or get_option('bench'))
    subdir_done()
endif

cpp = meson.get_compiler('cpp')
warnings = cpp.get_supported_arguments('-Wconversion')
is_linux = host_machine.system() == 'linux'
benchmark_dep = dependency('benchmark', required: false, disabler: true)
# Meson has no globs. After adding a file, run `meson setup --reconfigure`.
list_files = find_program('tools/list-files')
# One translation unit for each program, so that the library is compiled once.
unity = ['unity=on', 'unity_size=1000']

if get_option('tests') and is_linux
    subdir('tests')
endif
if get_option('examples')
    subdir('examples')
endif
if get_option('bench') and is_linux
    subdir('bench')
endif
