# Fills in the same templates as install.cmake, so both installs are the same.
prefix = get_option('prefix')
values = {'PROJECT_VERSION': meson.project_version()}

# Relative paths let the installed tree move.
foreach name, ends : {'PMC_DATA_TO_INCLUDE': ['datadir', 'includedir'],
                      'PMC_DATA_TO_LIBRARY': ['datadir', 'libdir'],
                      'PMC_LIBRARY_TO_INCLUDE': ['libdir', 'includedir'],
                      'PMC_BIN_TO_DATA': ['bindir', 'datadir']}
    start = get_option(ends[0])
    path = get_option(ends[1])
    if fs.is_absolute(start) or fs.is_absolute(path) # one of them is outside the prefix
        start = prefix / start
        path = prefix / path
    endif
    foreach part : start.strip('/').split('/')
        path = '../' + path.strip('/')
    endforeach
    values += {name: path}
endforeach

data_dir = get_option('datadir')
templates = {'pmcConfig.cmake': data_dir / 'cmake/pmc',
             'pmcConfigVersion.cmake': data_dir / 'cmake/pmc',
             'pmc.pc': data_dir / 'pkgconfig'}
if get_option('compiled')
    templates += {'pmc-compiled.pc': get_option('libdir') / 'pkgconfig'}
endif
foreach name, directory : templates
    configure_file(input: name + '.in', output: name, configuration: values, install_dir: directory)
endforeach
install_data('pmcLibrary.cmake', install_dir: data_dir / 'cmake/pmc')

# pmc-diff finds its modules and the HTML page beside itself, so the command is a link to it.
install_data('../tools/pmc-diff', install_dir: data_dir / 'pmc/tools', install_mode: 'rwxr-xr-x')
install_subdir('../tools/pmc_diff', install_dir: data_dir / 'pmc/tools',
               exclude_directories: '__pycache__')
install_subdir('../web', install_dir: data_dir / 'pmc', exclude_directories: 'lint')
install_symlink('pmc-diff', install_dir: get_option('bindir'),
                pointing_to: values['PMC_BIN_TO_DATA'] / 'pmc/tools/pmc-diff')
