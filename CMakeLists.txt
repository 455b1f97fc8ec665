cmake_minimum_required(VERSION 3.16...3.25)

file(STRINGS include/pmc/version.hpp pmc_version REGEX "^#define PMC_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM pmc_version REPLACE "[^0-9]" "")
list(JOIN pmc_version "." pmc_version)
project(pmc VERSION ${pmc_version} DESCRIPTION "What a piece of code costs, in CPU events"
    LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/pmc/version.hpp)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" pmc_is_top_level)
option(PMC_BUILD_TESTS "Build pmc's tests" ${pmc_is_top_level})
option(PMC_BUILD_EXAMPLES "Build pmc's examples" ${pmc_is_top_level})
option(PMC_BUILD_BENCH "Build pmc's benchmarks" ${pmc_is_top_level})
option(PMC_INSTALL "Install pmc" ${pmc_is_top_level})
option(PMC_WERROR "Treat warnings in pmc's own programs as errors" OFF)

find_package(Threads REQUIRED)

add_library(pmc INTERFACE)
add_library(pmc::pmc ALIAS pmc)
if(NOT pmc_is_top_level)
    set(pmc_system SYSTEM) # as for an installed package: the parent's warnings are for its own code
endif()
target_include_directories(pmc ${pmc_system}
    INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(pmc INTERFACE cxx_std_17)
target_link_libraries(pmc INTERFACE Threads::Threads)

include(cmake/pmcLibrary.cmake)
pmc_add_library(pmc_compiled "${PROJECT_SOURCE_DIR}/src/pmc.cpp")
add_library(pmc::compiled ALIAS pmc_compiled)
set_target_properties(pmc_compiled PROPERTIES OUTPUT_NAME pmc-compiled VERSION ${PROJECT_VERSION})
if(pmc_is_top_level)
    set_target_properties(pmc_compiled PROPERTIES EXCLUDE_FROM_ALL OFF
        EXPORT_COMPILE_COMMANDS "${CMAKE_EXPORT_COMPILE_COMMANDS}")
endif()

if(PMC_INSTALL)
    include(cmake/install.cmake)
endif()

if(PMC_BUILD_TESTS OR PMC_BUILD_EXAMPLES OR PMC_BUILD_BENCH)
    include(cmake/programs.cmake)
    enable_testing()
endif()
if(PMC_BUILD_TESTS)
    add_subdirectory(tests)
endif()
if(PMC_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(PMC_BUILD_BENCH)
    add_subdirectory(bench)
endif()
