# How pmc builds its own tests, examples and benchmarks. None of it reaches a consumer.
if(NOT CMAKE_CXX_STANDARD)
    set(CMAKE_CXX_STANDARD 17)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

if(NOT MSVC)
    set(pmc_warnings -Wall -Wextra -Wconversion $<$<BOOL:${PMC_WERROR}>:-Werror>)
endif()
target_compile_options(pmc_compiled PRIVATE ${pmc_warnings})

# A program that includes private headers must share the library's hidden variables, which a shared
# library would keep to itself.
if(BUILD_SHARED_LIBS)
    pmc_add_library(pmc_static "${PROJECT_SOURCE_DIR}/src/pmc.cpp" STATIC)
else()
    add_library(pmc_static ALIAS pmc_compiled)
endif()

# usage: pmc_add_program(TARGET [HEADER_ONLY] SOURCES ... [LIBRARIES ...])
# Builds SOURCES as one translation unit, so that the headers are parsed once for each program.
# The file's name is the target's, without pmc_test_ or pmc_example_.
function(pmc_add_program target)
    cmake_parse_arguments(PARSE_ARGV 1 program HEADER_ONLY "" "SOURCES;LIBRARIES")
    string(REGEX REPLACE "^pmc_(test|example)_" "" name ${target})
    add_executable(${target} ${program_SOURCES})
    # Hidden, since the tests keep types of pmc::detail in classes of their own.
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET hidden)
    list(LENGTH program_SOURCES source_count)
    if(source_count GREATER 1)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    endif()
    target_link_libraries(${target} PRIVATE
        $<IF:$<BOOL:${program_HEADER_ONLY}>,pmc::pmc,pmc_static> ${program_LIBRARIES})
    if(NOT MSVC)
        target_compile_options(${target} PRIVATE ${pmc_warnings} $<$<CONFIG:>:-O2>)
    endif()
endfunction()

function(pmc_leave_out what library)
    message(STATUS "pmc: leaving out ${what}: ${library} was not found")
endfunction()

find_package(benchmark CONFIG QUIET)
