cmake_minimum_required(VERSION 3.16...3.25)
project(pmc VERSION 0.1.0 DESCRIPTION "What a piece of code costs, in CPU events" LANGUAGES CXX)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" pmc_is_top_level)
option(PMC_BUILD_TESTS "Build pmc's tests" ${pmc_is_top_level})
option(PMC_BUILD_EXAMPLES "Build pmc's examples" ${pmc_is_top_level})
option(PMC_BUILD_BENCH "Build pmc's benchmarks" ${pmc_is_top_level})
option(PMC_INSTALL "Install pmc's headers and package files" ${pmc_is_top_level})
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
