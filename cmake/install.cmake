# Meson fills in the same three templates, so both installs are the same.
include(GNUInstallDirs)

set(pmc_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/pmc")
set(pmc_pkgconfig_dir "${CMAKE_INSTALL_DATADIR}/pkgconfig")

# Relative paths let the installed tree move.
file(RELATIVE_PATH PMC_DATA_TO_INCLUDE
    "${CMAKE_INSTALL_FULL_DATADIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
foreach(name pmcConfig.cmake pmcConfigVersion.cmake pmc.pc)
    configure_file("cmake/${name}.in" "package/${name}" @ONLY)
endforeach()

install(DIRECTORY include/pmc DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES "${PROJECT_BINARY_DIR}/package/pmcConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/pmcConfigVersion.cmake"
        DESTINATION "${pmc_package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/package/pmc.pc" DESTINATION "${pmc_pkgconfig_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/licenses/pmc")
