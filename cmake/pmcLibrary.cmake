# How src/pmc.cpp becomes a library, in pmc's own build and in the installed package.
cmake_policy(VERSION 3.16)

# usage: pmc_add_library(TARGET SOURCE [STATIC|SHARED])
# Nothing is built, or listed in compile_commands.json, on behalf of a project that does not ask.
function(pmc_add_library target source)
    add_library(${target} ${ARGN} EXCLUDE_FROM_ALL "${source}")
    target_link_libraries(${target} PUBLIC pmc::pmc)
    target_compile_definitions(${target} PUBLIC PMC_COMPILED)
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ON # so that a plugin can link the static library
        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON WINDOWS_EXPORT_ALL_SYMBOLS ON
        EXPORT_COMPILE_COMMANDS OFF)
    if(NOT MSVC)
        target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>) # if there is no build type
    endif()
endfunction()
