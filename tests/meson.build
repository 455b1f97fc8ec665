doctest_dep = dependency('doctest', required: false)
if not doctest_dep.found()
    subdir_done()
endif
here = meson.current_source_dir()

doctest_main = static_library('doctest_main', 'support/doctest_main.cpp', dependencies: doctest_dep,
                              override_options: ['optimization=0'])

# Each directory that has *_test.cpp files is a suite.
suites = {}
foreach source : run_command(list_files, here, '*/*_test.cpp', check: true).stdout().split()
    suite = source.split('/')[0]
    suites += {suite: suites.get(suite, []) + [source]}
endforeach
foreach suite, sources : suites
    libraries = [program_dep, doctest_dep]
    if suite == 'libpfm'
        libraries += cpp.find_library('pfm', required: false, disabler: true)
    endif
    test(suite,
         executable(suite, sources, dependencies: libraries, link_with: doctest_main,
                    override_options: unity),
         timeout: 300)
endforeach

foreach source : run_command(list_files, here, 'adapters/*.cpp', check: true).stdout().split()
    name = fs.stem(source)
    framework = dependency(name, required: false, disabler: true)
    test(name + '_adapter',
         executable(name + '_adapter', source, dependencies: [program_dep, framework]))
endforeach

producer = executable('producer', 'consumers/producer.cpp', dependencies: program_dep)
test('consumers', find_program('python3'), depends: producer, timeout: 300,
     args: ['-B', '-m', 'unittest', 'discover', '-v', '-s', here / 'consumers', '-p', '*_test.py'],
     env: {'PMC_PRODUCER': producer.full_path()})
