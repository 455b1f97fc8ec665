sources = run_command(list_files, meson.current_source_dir(), '*_bench.cpp', 'main.cpp',
                      check: true).stdout().split()
papi_dep = cpp.find_library('papi', has_headers: 'papi.h', required: false)

executable('pmc_bench', sources, include_directories: '../tests', override_options: unity,
           dependencies: [program_dep, benchmark_dep, papi_dep],
           cpp_args: papi_dep.found() ? '-DPMC_BENCH_PAPI=1' : [])
