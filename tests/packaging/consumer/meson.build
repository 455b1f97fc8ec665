project('consumer', 'c', 'cpp',
        default_options: ['cpp_std=c++17', 'warning_level=0', 'debug=false'])

executable('header_only', 'main.cpp', dependencies: dependency('pmc', fallback: 'pmc'))

compiled_dep = dependency('pmc-compiled', fallback: 'pmc')
executable('compiled', 'compiled.cpp', dependencies: compiled_dep, build_by_default: false)
executable('in_c', 'in_c.c', dependencies: compiled_dep, build_by_default: false)
