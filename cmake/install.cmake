# Meson fills in the same templates, so both installs are the same.
include(GNUInstallDirs)

# Relative paths let the installed tree move.
file(RELATIVE_PATH PMC_DATA_TO_INCLUDE
    "${CMAKE_INSTALL_FULL_DATADIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH PMC_DATA_TO_LIBRARY "${CMAKE_INSTALL_FULL_DATADIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH PMC_LIBRARY_TO_INCLUDE
    "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(package "${PROJECT_BINARY_DIR}/package")
foreach(name pmcConfig.cmake pmcConfigVersion.cmake pmc.pc pmc-compiled.pc)
    configure_file("cmake/${name}.in" "${package}/${name}" @ONLY)
endforeach()

install(DIRECTORY include/pmc DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES src/pmc.cpp DESTINATION "${CMAKE_INSTALL_DATADIR}/pmc")
install(FILES "${package}/pmcConfig.cmake" "${package}/pmcConfigVersion.cmake" cmake/pmcLibrary.cmake
        DESTINATION "${CMAKE_INSTALL_DATADIR}/cmake/pmc")
install(FILES "${package}/pmc.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/licenses/pmc")

# The library and its pkg-config file are installed if it has been built.
add_custom_command(TARGET pmc_compiled POST_BUILD VERBATIM BYPRODUCTS "${package}/built.pc"
    COMMAND "${CMAKE_COMMAND}" -E copy "${package}/pmc-compiled.pc" "${package}/built.pc")
install(TARGETS pmc_compiled OPTIONAL)
install(FILES "${package}/built.pc" RENAME pmc-compiled.pc OPTIONAL
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
