project('consumer', 'cpp', default_options: ['cpp_std=c++17', 'warning_level=0', 'debug=false'])

executable('consumer', 'main.cpp', dependencies: dependency('pmc', fallback: 'pmc'))
