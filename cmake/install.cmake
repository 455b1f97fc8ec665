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

# pmc-diff finds its modules and the HTML page beside itself, so the command is a link to it.
install(PROGRAMS tools/pmc-diff DESTINATION "${CMAKE_INSTALL_DATADIR}/pmc/tools")
install(DIRECTORY tools/pmc_diff DESTINATION "${CMAKE_INSTALL_DATADIR}/pmc/tools"
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY web DESTINATION "${CMAKE_INSTALL_DATADIR}/pmc" PATTERN lint EXCLUDE)
if(CMAKE_HOST_UNIX)
    file(RELATIVE_PATH bin_to_data "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}")
    file(CREATE_LINK "${bin_to_data}/pmc/tools/pmc-diff" "${package}/pmc-diff" SYMBOLIC)
    install(FILES "${package}/pmc-diff" DESTINATION "${CMAKE_INSTALL_BINDIR}")
endif()

# The library and its pkg-config file are installed if it has been built.
add_custom_command(TARGET pmc_compiled POST_BUILD VERBATIM BYPRODUCTS "${package}/built.pc"
    COMMAND "${CMAKE_COMMAND}" -E copy "${package}/pmc-compiled.pc" "${package}/built.pc")
install(TARGETS pmc_compiled OPTIONAL)
install(FILES "${package}/built.pc" RENAME pmc-compiled.pc OPTIONAL
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
