# How pmc builds its own tests, examples and benchmarks. None of it reaches a consumer.
if(NOT CMAKE_CXX_STANDARD)
    set(CMAKE_CXX_STANDARD 17)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

# Builds SOURCES as one translation unit, so that the library is compiled once for each program.
# The file's name is the target's, without pmc_test_ or pmc_example_.
function(pmc_add_program target)
    cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;LIBRARIES")
    string(REGEX REPLACE "^pmc_(test|example)_" "" name ${target})
    add_executable(${target} ${program_SOURCES})
    # Hidden, since the tests keep types of pmc::detail in classes of their own.
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET hidden)
    list(LENGTH program_SOURCES source_count)
    if(source_count GREATER 1)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    endif()
    target_link_libraries(${target} PRIVATE pmc::pmc ${program_LIBRARIES})
    if(NOT MSVC)
        target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion
            $<$<BOOL:${PMC_WERROR}>:-Werror> $<$<CONFIG:>:-O2>)
    endif()
endfunction()

function(pmc_leave_out what library)
    message(STATUS "pmc: leaving out ${what}: ${library} was not found")
endfunction()

find_package(benchmark CONFIG QUIET)
