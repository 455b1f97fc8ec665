# Fills in the same three templates as install.cmake, so both installs are the same.
data_dir = get_option('prefix') / get_option('datadir')
data_to_include = get_option('prefix') / get_option('includedir')

# A relative path lets the installed tree move.
if data_dir.startswith(get_option('prefix')) and data_to_include.startswith(get_option('prefix'))
    data_to_include = get_option('includedir')
    climb = get_option('datadir')
else
    climb = data_dir
endif
foreach part : climb.strip('/').split('/')
    data_to_include = '../' + data_to_include.strip('/')
endforeach

values = {'PROJECT_VERSION': meson.project_version(), 'PMC_DATA_TO_INCLUDE': data_to_include}
foreach name, directory : {'pmcConfig.cmake': 'cmake/pmc', 'pmcConfigVersion.cmake': 'cmake/pmc',
                           'pmc.pc': 'pkgconfig'}
    configure_file(input: name + '.in', output: name, configuration: values,
                   install_dir: data_dir / directory)
endforeach
